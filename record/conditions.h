/* The facts of a run: who this process is, and what it runs under. The latter is a source. */
#pragma once

/* Logs the records that every log begins with. */
void conditions_record_identity(void);
