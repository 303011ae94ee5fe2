#pragma once

/// Marks a formula that CPU and GPU engines share.
#ifdef __CUDACC__
#define BB_HOST_DEVICE __host__ __device__
#else
#define BB_HOST_DEVICE
#endif
