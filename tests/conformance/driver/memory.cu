// flags: -lcuda
// Pointer attributes, host memory, advice on managed memory, pools, and the rules of mapping.

#include "calls.h"

// Each answer is the value, or the error in brackets. Bytes that the driver leaves alone show as
// ff.
static void describe(const char* name, CUdeviceptr p) {
  printf("%s:", name);
  for (auto which :
       {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
        CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, CU_POINTER_ATTRIBUTE_MAPPED,
        CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS}) {
    u64 value = ~0ull;
    CUresult result = cuPointerGetAttribute(&value, which, p);
    printf(result ? " [%llu]" : " %llx", result ? (u64)result : value);
  }
  for (auto which : {CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                     CU_POINTER_ATTRIBUTE_HOST_POINTER, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE}) {
    u64 value = 0;
    CUresult result = cuPointerGetAttribute(&value, which, p);
    printf(result ? " [%d]" : " %d", result ? result : value != 0);
  }
  puts("");
}

static void host_memory() {
  void* pinned;
  CUdeviceptr device, p = zeroed(64);
  unsigned flags, on = 1;
  auto* plain = (char*)aligned_alloc(4096, 8192);
  describe("device", p);
  DRC(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, p));
  DRC(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_IS_MANAGED, p));
  describe("device", p);
  DRC(cuMemHostAlloc(&pinned, 0, 0));
  DRC(cuMemHostAlloc(&pinned, 64, CU_MEMHOSTALLOC_PORTABLE));
  describe("pinned", (CUdeviceptr)pinned);
  DRC(cuMemHostGetFlags(&flags, pinned));
  VAL(flags);
  DRC(cuMemHostGetDevicePointer(&device, pinned, 0));
  VAL(device == (CUdeviceptr)pinned);
  DRC(cuMemHostGetDevicePointer(&device, (void*)p, 0));
  DRC(cuMemHostRegister(pinned, 64, 0));
  DRC(cuMemHostUnregister(pinned));
  DRC(cuMemFree((CUdeviceptr)pinned));
  DRC(cuMemFreeHost(nullptr));
  DRC(cuMemHostRegister(plain, 0, 0));
  DRC(cuMemHostRegister(plain, 4096, CU_MEMHOSTREGISTER_PORTABLE));
  DRC(cuMemHostGetFlags(&flags, plain));
  VAL(flags);
  DRC(cuMemFreeHost(plain));
  DRC(cuMemHostUnregister(plain + 8));
  DRC(cuMemHostUnregister(plain));
}

static void advice(CUdeviceptr p, size_t bytes) {
  int values[8][2];
  void* data[8];
  size_t sizes[8];
  CUmem_range_attribute which[8];
  for (int i = 0; i < 8; i++)
    data[i] = values[i], sizes[i] = i == 2 ? 8 : 4, which[i] = (CUmem_range_attribute)(i + 1);
  DRC(cuMemRangeGetAttributes(data, sizes, which, 8, p, bytes));
  // The two ids mean something only for a device.
  for (int i = 0; i < 8; i++)
    printf(" %d", (i == 5 || i == 7) && values[i - 1][0] != 1 ? 0 : values[i][0]);
  printf(" %d\n", values[2][1]);
}

static void managed_memory(CUstream stream) {
  CUdeviceptr p;
  const size_t page = 2 << 20;
  int value;
  CK(cuMemAllocManaged(&p, 2 * page, CU_MEM_ATTACH_GLOBAL));
  describe("managed", p);
  advice(p, page);
  DRC(cuMemAdvise(p, page, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, DEVICE_0));
  DRC(cuMemAdvise(p, 2 * page, CU_MEM_ADVISE_SET_ACCESSED_BY, HOST));
  DRC(cuMemAdvise(p, 3 * page, CU_MEM_ADVISE_SET_READ_MOSTLY, HOST));
  DRC(cuMemAdvise(zeroed(64), 64, CU_MEM_ADVISE_SET_READ_MOSTLY, HOST));
  DRC(cuMemPrefetchAsync(p, page, HOST, 0, stream));
  DRC(cuMemPrefetchAsync(p, page, {CU_MEM_LOCATION_TYPE_DEVICE, 77}, 0, stream));
  advice(p, page);
  advice(p, 2 * page);
  DRC(cuMemRangeGetAttribute(&value, 2, CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, p, page));
  CUmemLocation places[] = {DEVICE_0, HOST};
  CUdeviceptr halves[] = {p, p + page};
  size_t sizes[] = {page, page}, starts[] = {0, 1};
  DRC(cuMemPrefetchBatchAsync(halves, sizes, 2, places, starts, 2, 0, stream));
  advice(p, page);
  DRC(cuMemDiscardBatchAsync(halves, sizes, 2, 0, stream));
  DRC(cuMemDiscardAndPrefetchBatchAsync(halves, sizes, 2, places, starts, 1, 0, stream));
  advice(p + page, page);
  DRC(cuStreamAttachMemAsync(stream, p, 0, CU_MEM_ATTACH_HOST));
  DRC(cuStreamAttachMemAsync(stream, p, 64, CU_MEM_ATTACH_GLOBAL));
  DRC(cuStreamAttachMemAsync(nullptr, p, 0, CU_MEM_ATTACH_SINGLE));
  CK(cuCtxSynchronize());
}

static void pools(CUstream stream) {
  CUmemoryPool initial, pool, seen;
  CUmemLocation device = DEVICE_0, host = HOST;
  CUmemAccess_flags access;
  CUdeviceptr p, q;
  u64 value = 5;
  DRC(cuDeviceGetDefaultMemPool(&initial, 0));
  DRC(cuMemGetDefaultMemPool(&seen, &device, PINNED));
  VAL(seen == initial);
  CUmemPoolProps properties{PINNED, CU_MEM_HANDLE_TYPE_NONE, DEVICE_0, nullptr, 64 << 20};
  DRC(cuMemPoolCreate(&pool, &properties));
  DRC(cuMemSetMemPool(&device, PINNED, pool));
  DRC(cuDeviceGetMemPool(&seen, 0));
  VAL(seen == pool);
  DRC(cuMemAllocAsync(&p, 65 << 20, stream));
  DRC(cuMemAllocAsync(&p, 0, stream));
  DRC(cuDeviceSetMemPool(0, initial));
  DRC(cuMemGetMemPool(&seen, &device, PINNED));
  VAL(seen == initial);
  DRC(cuMemAllocFromPoolAsync(&p, 1000, pool, stream));
  describe("pooled", p);
  DRC(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &value));
  VAL(value);
  DRC(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &value));
  DRC(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &value));
  DRC(cuMemPoolGetAccess(&access, pool, &device));
  CUmemAccessDesc grant{DEVICE_0, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  DRC(cuMemPoolSetAccess(pool, &grant, 1));
  grant.flags = CU_MEM_ACCESS_FLAGS_PROT_NONE;
  DRC(cuMemPoolSetAccess(pool, &grant, 1));
  DRC(cuMemFreeAsync(p + 8, stream));
  DRC(cuMemPoolTrimTo(pool, 0));
  DRC(cuMemPoolDestroy(pool));
  DRC(cuMemsetD32Async(p, 9, 250, stream));
  VAL(download<u32>(p, 250)[249]);
  DRC(cuMemFreeAsync(p, stream));
  DRC(cuMemGetDefaultMemPool(&pool, &host, PINNED));
  DRC(cuMemAllocFromPoolAsync(&q, 64, pool, stream));
  CK(cuStreamSynchronize(stream));
  VAL(*(volatile int*)q = 6);
  DRC(cuMemFreeAsync(q, stream));
}

static void mapping() {
  const size_t page = 2 << 20;
  CUdeviceptr base;
  CUmemGenericAllocationHandle memory;
  CUmemAllocationProp properties{PINNED, CU_MEM_HANDLE_TYPE_NONE, DEVICE_0};
  CUmemAccessDesc grant{DEVICE_0, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  int file;
  CK(cuMemAddressReserve(&base, 4 * page, 0, 0, 0));
  CK(cuMemCreate(&memory, 2 * page, &properties, 0));
  DRC(cuMemMap(base, page, page, memory, 0));
  DRC(cuMemMap(base, page, 0, memory, 0));
  DRC(cuMemMap(base, 2 * page, 0, memory, 0));
  DRC(cuMemsetD8(base, 0, 4));
  DRC(cuMemSetAccess(base, page, &grant, 1));
  CK(cuMemSetAccess(base, 2 * page, &grant, 1));
  describe("mapped", base);
  DRC(cuMemExportToShareableHandle(&file, memory, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
  DRC(cuMemFree(base));
  DRC(cuMemUnmap(base, page));
  DRC(cuMemAddressFree(base, 4 * page));
  DRC(cuMemUnmap(base, 4 * page));
  DRC(cuMemUnmap(base, 2 * page));
  DRC(cuMemAddressFree(base, page));
}

int main() {
  begin();
  puts("# host memory");
  host_memory();
  puts("# managed memory");
  managed_memory(new_stream());
  puts("# pools");
  pools(new_stream());
  puts("# mapping");
  mapping();
}
