/* CUDA numbers its versions so that 12060 is 12.6. */
#pragma once

/* Two arguments for "%d.%d". */
#define VERSION_PARTS(version) (version) / 1000, (version) % 1000 / 10
