// flags: -lcuda
// Memory, events, pools and physical memory, shared with another process.

#include <sys/socket.h>

#include "calls.h"

constexpr auto FILE_HANDLE = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
constexpr size_t PAGE = 2 << 20;

struct Offer {
  CUipcMemHandle memory;
  CUipcEventHandle event;
  CUmemPoolPtrExportData pooled;
  int files[2];
};

// Sends or receives an offer, with the two open files.
static void pass(int socket, Offer& offer, bool sending) {
  alignas(cmsghdr) char space[CMSG_SPACE(sizeof offer.files)] = {};
  iovec body{&offer, sizeof offer};
  msghdr message{nullptr, 0, &body, 1, space, sizeof space};
  cmsghdr* files = CMSG_FIRSTHDR(&message);
  *files = {CMSG_LEN(sizeof offer.files), SOL_SOCKET, SCM_RIGHTS};
  memcpy(CMSG_DATA(files), offer.files, sizeof offer.files);
  CK((sending ? sendmsg(socket, &message, 0) : recvmsg(socket, &message, 0)) != sizeof offer);
  memcpy(offer.files, CMSG_DATA(files), sizeof offer.files);
}

static CUdeviceptr map(CUmemGenericAllocationHandle memory) {
  CUdeviceptr p;
  CUmemAccessDesc grant{DEVICE_0, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CK(cuMemAddressReserve(&p, PAGE, 0, 0, 0));
  CK(cuMemMap(p, PAGE, 0, memory, 0));
  CK(cuMemSetAccess(p, PAGE, &grant, 1));
  return p;
}

static int guest(int socket) {
  Offer offer{};
  pass(socket, offer, false);
  begin();
  CUdeviceptr memory, again, pooled;
  CUevent event;
  CUmemoryPool pool;
  CUmemGenericAllocationHandle physical;
  DRC(cuIpcOpenMemHandle(&memory, offer.memory, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  DRC(cuIpcOpenMemHandle(&again, offer.memory, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  VAL(memory == again);
  DRC(cuIpcCloseMemHandle(again));
  DRC(cuIpcOpenEventHandle(&event, offer.event));
  DRC(cuMemPoolImportFromShareableHandle(&pool, (void*)(size_t)offer.files[0], FILE_HANDLE, 0));
  DRC(cuMemPoolImportPointer(&pooled, pool, &offer.pooled));
  DRC(cuMemAllocFromPoolAsync(&again, 16, pool, nullptr));
  DRC(cuMemImportFromShareableHandle(&physical, (void*)(size_t)offer.files[1], FILE_HANDLE));
  const CUdeviceptr mapped = map(physical);
  DRC(cuEventQuery(event));
  DRC(cuStreamWaitEvent(nullptr, event, 0));
  CK(write(socket, "", 1) != 1);
  for (CUdeviceptr p : {memory, pooled, mapped}) {
    VAL(download<u32>(p, 1)[0]);
    CK(cuMemsetD32(p + 4, 77, 1));
  }
  DRC(cuEventSynchronize(event));
  CK(cuCtxSynchronize());
  DRC(cuMemFree(pooled));
  DRC(cuIpcCloseMemHandle(memory));
  return 0;
}

int main() {
  int sockets[2], status;
  CK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
  if (!fork()) return close(sockets[0]), guest(sockets[1]);
  close(sockets[1]);
  begin();
  Offer offer{};
  CUdeviceptr memory = zeroed(PAGE), pooled, own;
  const CUstream stream = new_stream();
  CUevent event = new_event(CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING), own_event;
  CUmemoryPool pool;
  CUmemGenericAllocationHandle physical;
  CUmemPoolProps pool_properties{PINNED, FILE_HANDLE, DEVICE_0};
  CUmemAllocationProp properties{PINNED, FILE_HANDLE, DEVICE_0};
  DRC(cuIpcGetEventHandle(&offer.event, new_event()));
  DRC(cuIpcGetMemHandle(&offer.memory, memory));
  DRC(cuIpcOpenMemHandle(&own, offer.memory, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  DRC(cuIpcCloseMemHandle(memory));
  CK(cuMemPoolCreate(&pool, &pool_properties));
  for (int i = 0; i < 2; i++) CK(cuMemAllocFromPoolAsync(&pooled, 1000, pool, stream));
  DRC(cuMemPoolExportToShareableHandle(&offer.files[0], pool, FILE_HANDLE, 0));
  DRC(cuMemPoolExportPointer(&offer.pooled, pooled));
  CK(cuMemCreate(&physical, PAGE, &properties, 0));
  DRC(cuMemExportToShareableHandle(&offer.files[1], physical, FILE_HANDLE, 0));
  const CUdeviceptr shared[] = {memory, pooled, map(physical)};
  DRC(cuIpcGetEventHandle(&offer.event, event));
  DRC(cuIpcOpenEventHandle(&own_event, offer.event));
  Gate gate(stream);
  for (u32 i = 0; i < 3; i++) CK(cuMemsetD32Async(shared[i], 11 * (i + 1), 1, stream));
  CK(cuEventRecord(event, stream));
  puts("# the other process");
  pass(sockets[0], offer, true);
  char waiting;
  CK(read(sockets[0], &waiting, 1) != 1);
  gate.open = true;
  wait(&status);
  puts("# the owner");
  VAL(status);
  for (CUdeviceptr p : shared) VAL(download<u32>(p, 2)[1]);
}
