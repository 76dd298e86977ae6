// Vulkan's loader, with the shared semaphores that lavapipe lacks. Each is a file with one 64-bit word.

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

static PFN_vkGetDeviceProcAddr real_device_function;
#define REAL(name) ((PFN_##name)real_device_function(importer, #name))

static VkDevice importer;
static struct {
  VkSemaphore handle;
  _Atomic uint64_t* word;
} imports[16];
static atomic_int import_count;

static _Atomic uint64_t* word_of(VkSemaphore handle) {
  for (int i = 0; i < import_count; i++)
    if (imports[i].handle == handle) return imports[i].word;
  return NULL;
}

static void properties(VkPhysicalDevice device, const VkPhysicalDeviceExternalSemaphoreInfo* which,
                       VkExternalSemaphoreProperties* found) {
  found->externalSemaphoreFeatures = VK_EXTERNAL_SEMAPHORE_FEATURE_IMPORTABLE_BIT;
}

static VkResult import(VkDevice device, const VkImportSemaphoreFdInfoKHR* what) {
  void* word = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED, what->fd, 0);
  if (word == MAP_FAILED) return VK_ERROR_INVALID_EXTERNAL_HANDLE;
  close(what->fd);
  imports[import_count].handle = what->semaphore;
  imports[import_count].word = word;
  import_count++;
  return VK_SUCCESS;
}

static void destroy(VkDevice device, VkSemaphore handle, const VkAllocationCallbacks* allocator) {
  for (int i = 0; i < import_count; i++)
    if (imports[i].handle == handle) imports[i].handle = VK_NULL_HANDLE;
  REAL(vkDestroySemaphore)(device, handle, allocator);
}

static VkResult counter(VkDevice device, VkSemaphore handle, uint64_t* value) {
  if (!word_of(handle)) return REAL(vkGetSemaphoreCounterValue)(device, handle, value);
  *value = *word_of(handle);
  return VK_SUCCESS;
}

static VkResult signal_timeline(VkDevice device, const VkSemaphoreSignalInfo* what) {
  if (!word_of(what->semaphore)) return REAL(vkSignalSemaphore)(device, what);
  assert(what->value > *word_of(what->semaphore));
  *word_of(what->semaphore) = what->value;
  return VK_SUCCESS;
}

struct Wait {
  _Atomic uint64_t* word;
  VkSemaphoreSignalInfo then;
};

static void* wait_for_binary(void* argument) {
  struct Wait* wait = argument;
  while (!atomic_exchange(wait->word, 0)) usleep(100);
  REAL(vkSignalSemaphore)(importer, &wait->then);
  free(wait);
  return NULL;
}

// The driver's batches for a binary semaphore have it second, after a timeline of their own.
static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* batch, VkFence fence) {
  _Atomic uint64_t* awaited = count && batch->waitSemaphoreCount == 2 ? word_of(batch->pWaitSemaphores[1]) : NULL;
  _Atomic uint64_t* raised = count && batch->signalSemaphoreCount == 2 ? word_of(batch->pSignalSemaphores[1]) : NULL;
  if (!awaited && !raised) return REAL(vkQueueSubmit)(queue, count, batch, fence);
  const VkTimelineSemaphoreSubmitInfo* values = batch->pNext;
  VkSemaphoreSignalInfo then = {VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, NULL, batch->pSignalSemaphores[0],
                                values->pSignalSemaphoreValues[0]};
  if (raised) {
    *raised = 1;
    return REAL(vkSignalSemaphore)(importer, &then);
  }
  struct Wait* wait = malloc(sizeof *wait);
  *wait = (struct Wait){awaited, then};
  pthread_t thread;
  pthread_create(&thread, NULL, wait_for_binary, wait);
  pthread_detach(thread);
  return VK_SUCCESS;
}

#define REPLACE(real, ours) \
  if (!strcmp(name, #real)) return (PFN_vkVoidFunction)ours

static PFN_vkVoidFunction device_function(VkDevice device, const char* name) {
  if (!importer) importer = device;
  if (device == importer) {
    REPLACE(vkImportSemaphoreFdKHR, import);
    REPLACE(vkDestroySemaphore, destroy);
    REPLACE(vkGetSemaphoreCounterValue, counter);
    REPLACE(vkSignalSemaphore, signal_timeline);
    REPLACE(vkQueueSubmit, submit);
  }
  return real_device_function(device, name);
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
  void* loader = dlopen("libvulkan.so.1", RTLD_NOW);
  real_device_function = dlsym(loader, "vkGetDeviceProcAddr");
  REPLACE(vkGetDeviceProcAddr, device_function);
  REPLACE(vkGetPhysicalDeviceExternalSemaphoreProperties, properties);
  return ((PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr"))(instance, name);
}
