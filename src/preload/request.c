#include "preload/request.h"

jitgemm_type jg_preload_type(int32_t cuda_type) {
    switch (cuda_type) {
    case JG_CUDA_R_16F: return JITGEMM_F16;
    case JG_CUDA_R_16BF: return JITGEMM_BF16;
    case JG_CUDA_R_32F: return JITGEMM_F32;
    case JG_CUDA_R_64F: return JITGEMM_F64;
    case JG_CUDA_C_32F: return JITGEMM_CF32;
    case JG_CUDA_C_64F: return JITGEMM_CF64;
    case JG_CUDA_R_8F_E4M3: return JITGEMM_E4M3;
    case JG_CUDA_R_8F_E5M2: return JITGEMM_E5M2;
    case JG_CUDA_R_8I: return JITGEMM_I8;
    case JG_CUDA_R_32I: return JITGEMM_I32;
    default: return 0;
    }
}
