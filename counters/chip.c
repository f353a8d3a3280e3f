#include "counters/chip.h"

#include <pthread.h>

CUptiResult chip_find(int ordinal, const char **chip)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool initialized;
    CUptiResult result = CUPTI_SUCCESS;
    pthread_mutex_lock(&lock);
    if (!initialized)
        result = cuptiProfilerInitialize(
            &(CUpti_Profiler_Initialize_Params){CUpti_Profiler_Initialize_Params_STRUCT_SIZE});
    initialized = result == CUPTI_SUCCESS;
    pthread_mutex_unlock(&lock);

    PARAMS(CUpti_Device_GetChipName_Params, .deviceIndex = (size_t)ordinal);
    if (result == CUPTI_SUCCESS)
        result = cuptiDeviceGetChipName(&params);
    *chip = params.pChipName;
    return result;
}
