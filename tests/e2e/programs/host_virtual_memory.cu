// Virtual memory on the host, grown by a second mapping as XGBoost's is.
#include <cuda.h>

#define CHECK(condition) if (!(condition)) return __LINE__

__global__ void twice(int *x) { *x *= 2; }

int main() {
    CHECK(!cudaFree(nullptr));
    CUmemLocation host{CU_MEM_LOCATION_TYPE_HOST_NUMA, 0}, device{CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUmemAllocationProp wanted{CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, host}, found;
    CUmemAccessDesc access[] = {{device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, {host, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}};
    size_t page;
    CUdeviceptr start;
    CHECK(!cuMemGetAllocationGranularity(&page, &wanted, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED));
    CHECK(!cuMemAddressReserve(&start, 2 * page, 0, 0, 0));
    for (CUdeviceptr at : {start, start + page}) {
        CUmemGenericAllocationHandle handle;
        CHECK(!cuMemCreate(&handle, page, &wanted, 0) && !cuMemMap(at, page, 0, handle, 0));
        CHECK(!cuMemGetAllocationPropertiesFromHandle(&found, handle) && found.location.type == host.type);
        CHECK(!cuMemSetAccess(at, page, access, 2) && !cuMemRelease(handle));
    }
    int *seam = (int *)(start + page) - 1, *on_device, back[2];
    seam[0] = 3, seam[1] = 4;
    twice<<<1, 1>>>(seam + 1);
    CHECK(!cudaMalloc(&on_device, 8) && !cudaMemcpyAsync(on_device, seam, 8, cudaMemcpyDefault));
    CHECK(!cudaMemcpy(back, on_device, 8, cudaMemcpyDeviceToHost) && back[0] == 3 && back[1] == 8 && seam[1] == 8);
    unsigned long long flags;
    CHECK(!cuMemGetAccess(&flags, &host, start) && flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    // The contents follow the handle to another address.
    CUmemGenericAllocationHandle second;
    CHECK(!cuMemRetainAllocationHandle(&second, seam + 1) && !cuMemUnmap(start, 2 * page));
    CHECK(!cuMemMap(start, page, 0, second, 0) && !cuMemSetAccess(start, page, access, 2) && !cuMemRelease(second));
    twice<<<1, 1>>>((int *)start);
    CHECK(!cudaDeviceSynchronize() && *(int *)start == 16);
    CHECK(!cudaMemset((int *)start, 1, 4) && !cudaMemcpy(back, (int *)start, 4, cudaMemcpyDefault) && *back == 0x01010101);
    CHECK(!cuMemUnmap(start, page) && !cuMemAddressFree(start, 2 * page));
}
