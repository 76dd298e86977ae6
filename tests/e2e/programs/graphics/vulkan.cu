// Shares buffers and images with a Vulkan device through file descriptors.

#include <fcntl.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#include <fstream>
#include <iterator>

#include "scene.h"

#define INFO(name) VK_STRUCTURE_TYPE_##name##_INFO

constexpr auto OPAQUE = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
constexpr auto COLOUR = VK_IMAGE_ASPECT_COLOR_BIT;
constexpr auto GENERAL = VK_IMAGE_LAYOUT_GENERAL;
constexpr VkFormat FORMAT = VK_FORMAT_R8G8B8A8_UNORM;

static VkDevice device;
static VkQueue queue;
static VkCommandPool pool;

static void open_device() {
  VkApplicationInfo application = {.sType = INFO(APPLICATION), .apiVersion = VK_API_VERSION_1_3};
  VkInstanceCreateInfo about = {.sType = INFO(INSTANCE_CREATE), .pApplicationInfo = &application};
  VkInstance instance;
  OK(vkCreateInstance(&about, nullptr, &instance));
  uint32_t count = 1;
  VkPhysicalDevice physical;
  OK(vkEnumeratePhysicalDevices(instance, &count, &physical));
  float priority = 1;
  const char* extension = VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME;
  VkDeviceQueueCreateInfo queues = {INFO(DEVICE_QUEUE_CREATE), nullptr, 0, 0, 1, &priority};
  VkPhysicalDeviceDynamicRenderingFeatures features = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DYNAMIC_RENDERING_FEATURES, nullptr, VK_TRUE};
  VkDeviceCreateInfo wanted = {INFO(DEVICE_CREATE), &features, 0, 1, &queues, 0, nullptr, 1, &extension};
  OK(vkCreateDevice(physical, &wanted, nullptr, &device));
  vkGetDeviceQueue(device, 0, 0, &queue);
  VkCommandPoolCreateInfo commands = {INFO(COMMAND_POOL_CREATE)};
  OK(vkCreateCommandPool(device, &commands, nullptr, &pool));
}

// Records commands, runs them and waits.
template <class Record>
static void submit(Record record) {
  VkCommandBufferAllocateInfo one = {INFO(COMMAND_BUFFER_ALLOCATE), nullptr, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  VkCommandBufferBeginInfo begin = {INFO(COMMAND_BUFFER_BEGIN)};
  VkCommandBuffer commands;
  OK(vkAllocateCommandBuffers(device, &one, &commands));
  OK(vkBeginCommandBuffer(commands, &begin));
  record(commands);
  OK(vkEndCommandBuffer(commands));
  VkSubmitInfo batch = {.sType = INFO(SUBMIT), .commandBufferCount = 1, .pCommandBuffers = &commands};
  OK(vkQueueSubmit(queue, 1, &batch, VK_NULL_HANDLE));
  OK(vkQueueWaitIdle(queue));
}

// Every object lies this far into its memory.
constexpr size_t OFFSET = 4352;

// Of lavapipe's one type, which the host can map.
struct Memory {
  VkDeviceMemory handle;
  size_t size;
  unsigned char* object;

  void allocate(VkMemoryRequirements needs) {
    size = OFFSET + needs.size;
    VkExportMemoryAllocateInfo exported = {INFO(EXPORT_MEMORY_ALLOCATE), nullptr, OPAQUE};
    VkMemoryAllocateInfo wanted = {INFO(MEMORY_ALLOCATE), &exported, size, 0};
    OK(vkAllocateMemory(device, &wanted, nullptr, &handle));
    OK(vkMapMemory(device, handle, OFFSET, needs.size, 0, (void**)&object));
  }

  CUDA_EXTERNAL_MEMORY_HANDLE_DESC exported() const {
    CUDA_EXTERNAL_MEMORY_HANDLE_DESC what = {.type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD, .size = size};
    VkMemoryGetFdInfoKHR which = {VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, nullptr, handle, OPAQUE};
    OK(((PFN_vkGetMemoryFdKHR)vkGetDeviceProcAddr(device, "vkGetMemoryFdKHR"))(device, &which, &what.handle.fd));
    return what;
  }

  cudaExternalMemory_t import() const {
    cudaExternalMemoryHandleDesc what = {.type = cudaExternalMemoryHandleTypeOpaqueFd, .size = size};
    what.handle.fd = exported().handle.fd;
    cudaExternalMemory_t memory;
    OK(cudaImportExternalMemory(&memory, &what));
    return memory;
  }
};

struct Buffer : Memory {
  VkBuffer buffer;

  explicit Buffer(size_t bytes) {
    VkExternalMemoryBufferCreateInfo external = {INFO(EXTERNAL_MEMORY_BUFFER_CREATE), nullptr, OPAQUE};
    VkBufferUsageFlags usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    VkBufferCreateInfo wanted = {INFO(BUFFER_CREATE), &external, 0, bytes, usage | VK_BUFFER_USAGE_VERTEX_BUFFER_BIT};
    VkMemoryRequirements needs;
    OK(vkCreateBuffer(device, &wanted, nullptr, &buffer));
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    allocate(needs);
    OK(vkBindBufferMemory(device, buffer, handle, OFFSET));
  }
};

struct Image : Memory {
  VkImage image;

  Image(VkExtent3D extent, uint32_t levels, uint32_t layers) {
    VkExternalMemoryImageCreateInfo external = {INFO(EXTERNAL_MEMORY_IMAGE_CREATE), nullptr, OPAQUE};
    VkImageUsageFlags usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT |
                              VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
    VkImageType type = extent.depth > 1 ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D;
    VkImageCreateInfo wanted = {INFO(IMAGE_CREATE),    &external, 0, type, FORMAT, extent, levels, layers,
                                VK_SAMPLE_COUNT_1_BIT, VK_IMAGE_TILING_OPTIMAL, usage};
    VkMemoryRequirements needs;
    OK(vkCreateImage(device, &wanted, nullptr, &image));
    vkGetImageMemoryRequirements(device, image, &needs);
    allocate(needs);
    OK(vkBindImageMemory(device, image, handle, OFFSET));
    VkImageMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER, .newLayout = GENERAL,
                                    .image = image, .subresourceRange = {COLOUR, 0, levels, 0, layers}};
    auto all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    submit([&](auto commands) { vkCmdPipelineBarrier(commands, all, all, 0, 0, nullptr, 0, nullptr, 1, &barrier); });
  }

  VkImageView view() const {
    VkImageViewCreateInfo wanted = {INFO(IMAGE_VIEW_CREATE), nullptr, 0, image, VK_IMAGE_VIEW_TYPE_2D, FORMAT, {},
                                    {COLOUR, 0, 1, 0, 1}};
    VkImageView view;
    OK(vkCreateImageView(device, &wanted, nullptr, &view));
    return view;
  }

  Bytes read(VkBufferImageCopy region) const {
    auto [width, height, depth] = region.imageExtent;
    size_t bytes = 4 * width * height * depth * region.imageSubresource.layerCount;
    Buffer staging(bytes);
    submit([&](auto commands) { vkCmdCopyImageToBuffer(commands, image, GENERAL, staging.buffer, 1, &region); });
    return Bytes(staging.object, staging.object + bytes);
  }
};

static VkPipelineShaderStageCreateInfo shader(VkShaderStageFlagBits stage, const char* name) {
  std::ifstream file(name, std::ios::binary);
  Bytes code(std::istreambuf_iterator<char>(file), {});
  VkShaderModuleCreateInfo wanted = {INFO(SHADER_MODULE_CREATE), nullptr, 0, code.size(), (uint32_t*)code.data()};
  VkShaderModule module;
  OK(vkCreateShaderModule(device, &wanted, nullptr, &module));
  return {INFO(PIPELINE_SHADER_STAGE_CREATE), nullptr, 0, stage, module, "main"};
}

struct Painter {
  VkPipelineLayout layout;
  VkDescriptorSet set;
  VkPipeline pipeline;
  VkRect2D area = {{}, {WIDTH, HEIGHT}};

  explicit Painter(const Image& texture) {
    auto kind = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER;
    VkDescriptorSetLayoutBinding binding = {0, kind, 1, VK_SHADER_STAGE_FRAGMENT_BIT};
    VkDescriptorSetLayoutCreateInfo bindings = {INFO(DESCRIPTOR_SET_LAYOUT_CREATE), nullptr, 0, 1, &binding};
    VkDescriptorSetLayout set_layout;
    OK(vkCreateDescriptorSetLayout(device, &bindings, nullptr, &set_layout));
    VkPipelineLayoutCreateInfo sets = {INFO(PIPELINE_LAYOUT_CREATE), nullptr, 0, 1, &set_layout};
    OK(vkCreatePipelineLayout(device, &sets, nullptr, &layout));
    VkDescriptorPoolSize size = {kind, 1};
    VkDescriptorPoolCreateInfo sizes = {INFO(DESCRIPTOR_POOL_CREATE), nullptr, 0, 1, 1, &size};
    VkDescriptorSetAllocateInfo one = {INFO(DESCRIPTOR_SET_ALLOCATE), nullptr, VK_NULL_HANDLE, 1, &set_layout};
    OK(vkCreateDescriptorPool(device, &sizes, nullptr, &one.descriptorPool));
    OK(vkAllocateDescriptorSets(device, &one, &set));
    VkSamplerCreateInfo nearest = {INFO(SAMPLER_CREATE)};
    VkDescriptorImageInfo sampled = {VK_NULL_HANDLE, texture.view(), GENERAL};
    OK(vkCreateSampler(device, &nearest, nullptr, &sampled.sampler));
    VkWriteDescriptorSet write = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, set, 0, 0, 1, kind, &sampled};
    vkUpdateDescriptorSets(device, 1, &write, 0, nullptr);
    create_pipeline();
  }

  void create_pipeline() {
    VkPipelineShaderStageCreateInfo stages[] = {shader(VK_SHADER_STAGE_VERTEX_BIT, "vert.spv"),
                                                shader(VK_SHADER_STAGE_FRAGMENT_BIT, "frag.spv")};
    VkVertexInputBindingDescription stride = {0, sizeof(float2)};
    VkVertexInputAttributeDescription corner = {0, 0, VK_FORMAT_R32G32_SFLOAT};
    VkPipelineVertexInputStateCreateInfo input = {INFO(PIPELINE_VERTEX_INPUT_STATE_CREATE), nullptr, 0, 1, &stride, 1, &corner};
    VkPipelineInputAssemblyStateCreateInfo strip = {INFO(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE), nullptr, 0,
                                                    VK_PRIMITIVE_TOPOLOGY_TRIANGLE_STRIP};
    VkViewport viewport = {0, 0, WIDTH, HEIGHT, 0, 1};
    VkPipelineViewportStateCreateInfo view = {INFO(PIPELINE_VIEWPORT_STATE_CREATE), nullptr, 0, 1, &viewport, 1, &area};
    VkPipelineRasterizationStateCreateInfo raster = {.sType = INFO(PIPELINE_RASTERIZATION_STATE_CREATE), .lineWidth = 1};
    VkPipelineMultisampleStateCreateInfo samples = {INFO(PIPELINE_MULTISAMPLE_STATE_CREATE), nullptr, 0, VK_SAMPLE_COUNT_1_BIT};
    VkPipelineColorBlendAttachmentState all_channels = {.colorWriteMask = 15};
    VkPipelineColorBlendStateCreateInfo blend = {.sType = INFO(PIPELINE_COLOR_BLEND_STATE_CREATE), .attachmentCount = 1,
                                                 .pAttachments = &all_channels};
    VkPipelineRenderingCreateInfo target = {INFO(PIPELINE_RENDERING_CREATE), nullptr, 0, 1, &FORMAT};
    VkGraphicsPipelineCreateInfo wanted = {INFO(GRAPHICS_PIPELINE_CREATE), &target, 0, 2, stages, &input, &strip, nullptr,
                                           &view, &raster, &samples, nullptr, &blend, nullptr, layout};
    OK(vkCreateGraphicsPipelines(device, VK_NULL_HANDLE, 1, &wanted, nullptr, &pipeline));
  }

  void draw(const Buffer& corners, const Image& picture) const {
    VkRenderingAttachmentInfo target = {.sType = INFO(RENDERING_ATTACHMENT), .imageView = picture.view(),
                                        .imageLayout = GENERAL, .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR};
    VkRenderingInfo rendering = {INFO(RENDERING), nullptr, 0, area, 1, 0, 1, &target};
    VkDeviceSize start = 0;
    submit([&](auto commands) {
      vkCmdBeginRendering(commands, &rendering);
      vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
      vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, layout, 0, 1, &set, 0, nullptr);
      vkCmdBindVertexBuffers(commands, 0, 1, &corners.buffer, &start);
      vkCmdDraw(commands, CORNERS, 1, 0, 0);
      vkCmdEndRendering(commands);
    });
  }
};

static void draw_what_kernels_wrote() {
  Buffer vertices(CORNERS * sizeof(float2));
  Image texture({WIDTH, HEIGHT, 1}, 1, 1), picture({WIDTH, HEIGHT, 1}, 1, 1);
  Painter painter(texture);
  cudaExternalMemory_t imports[] = {vertices.import(), texture.import()};
  cudaExternalMemoryBufferDesc range = {OFFSET, CORNERS * sizeof(float2)};
  cudaExternalMemoryMipmappedArrayDesc shape = {OFFSET, cudaCreateChannelDesc<uchar4>(), {WIDTH, HEIGHT, 0},
                                                cudaArraySurfaceLoadStore | cudaArrayColorAttachment, 1};
  void* corners;
  cudaMipmappedArray_t mipmap;
  cudaArray_t texels;
  OK(cudaExternalMemoryGetMappedBuffer(&corners, imports[0], &range));
  OK(cudaExternalMemoryGetMappedMipmappedArray(&mipmap, imports[1], &shape));
  OK(cudaGetMipmappedArrayLevel(&texels, mipmap, 0));
  for (int frame = 0; frame < 3; frame++) {
    cudaSurfaceObject_t surface = fill_scene(corners, texels, frame, 0);
    OK(cudaStreamSynchronize(0));
    painter.draw(vertices, picture);
    Bytes pixels = picture.read({.imageSubresource = {COLOUR, 0, 0, 1}, .imageExtent = {WIDTH, HEIGHT, 1}});
    check_picture((unsigned*)pixels.data(), frame);
    OK(cudaDestroySurfaceObject(surface));
  }
  OK(cudaFree(corners));
  OK(cudaFreeMipmappedArray(mipmap));
  for (auto memory : imports) OK(cudaDestroyExternalMemory(memory));
}

static void check_shape(VkExtent3D size, uint32_t levels, uint32_t layers, CUresult expected = CUDA_SUCCESS) {
  Image image(size, levels, layers);
  auto memory = (CUexternalMemory)image.import();
  size_t depth = size.depth * layers;
  CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC shape = {
      OFFSET,
      {size.width, size.height, depth > 1 ? depth : 0, CU_AD_FORMAT_UNSIGNED_INT8, 4, layers > 1 ? CUDA_ARRAY3D_LAYERED : 0u},
      levels};
  CUmipmappedArray mipmap;
  EXPECT(cuExternalMemoryGetMappedMipmappedArray(&mipmap, memory, &shape) == expected);
  OK(cuDestroyExternalMemory(memory));
  if (expected != CUDA_SUCCESS) return;
  for (uint32_t level = 0; level < levels; level++) {
    VkExtent3D at = {max(size.width >> level, 1u), max(size.height >> level, 1u), max(size.depth >> level, 1u)};
    VkBufferImageCopy region = {.imageSubresource = {COLOUR, level, 0, layers}, .imageExtent = at};
    dim3 box(4 * at.width, at.height, at.depth * layers);
    Bytes a = pattern(box.x * box.y * box.z, level), b = pattern(a.size(), 9);
    Buffer staging(a.size());
    memcpy(staging.object, a.data(), a.size());
    submit([&](auto commands) { vkCmdCopyBufferToImage(commands, staging.buffer, image.image, GENERAL, 1, &region); });
    CUarray array;
    OK(cuMipmappedArrayGetLevel(&array, mipmap, level));
    exchange(array, box, a, b);
    EXPECT(image.read(region) == b);
  }
  OK(cuMipmappedArrayDestroy(mipmap));
}

static int open_files() {
  int count = 0;
  for (int descriptor = 0; descriptor < 1024; descriptor++) count += fcntl(descriptor, F_GETFD) >= 0;
  return count;
}

static void ranges_and_descriptors() {
  Buffer buffer(1024);
  memset(buffer.object, 1, 1024);
  int files = open_files();
  CUexternalMemory memory;
  auto what = buffer.exported();
  what.size += 1 << 20;
  EXPECT(cuImportExternalMemory(&memory, &what) == CUDA_ERROR_INVALID_VALUE);
  what.size = buffer.size;
  OK(cuImportExternalMemory(&memory, &what));

  CUDA_EXTERNAL_MEMORY_BUFFER_DESC whole = {OFFSET, 1024}, half = {OFFSET + 512, 512}, beyond = {OFFSET + 512, 513};
  CUdeviceptr first, second;
  EXPECT(cuExternalMemoryGetMappedBuffer(&first, memory, &beyond) == CUDA_ERROR_INVALID_VALUE);
  OK(cuExternalMemoryGetMappedBuffer(&first, memory, &whole));
  OK(cuExternalMemoryGetMappedBuffer(&second, memory, &half));
  OK(cuDestroyExternalMemory(memory));
  EXPECT(cuExternalMemoryGetMappedBuffer(&first, memory, &whole) == CUDA_ERROR_INVALID_HANDLE);
  OK(cuMemsetD8(second, 2, 512));
  OK(cuMemFree(second));
  EXPECT(read_back((int*)first + 127) == 0x01010101 && read_back((int*)first + 128) == 0x02020202);
  EXPECT(buffer.object[511] == 1 && buffer.object[512] == 2);
  OK(cuMemFree(first));
  EXPECT(open_files() == files);

  what.handle.fd = -1;
  EXPECT(cuImportExternalMemory(&memory, &what) == CUDA_ERROR_INVALID_VALUE);
  what.type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_HEAP;
  EXPECT(cuImportExternalMemory(&memory, &what) == CUDA_ERROR_NOT_SUPPORTED);
}

// Lavapipe exports no semaphore in a form that CUDA takes.
static void semaphores_are_denied() {
  int has_timelines = 1;
  OK(cuDeviceGetAttribute(&has_timelines, CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED, 0));
  EXPECT(!has_timelines);
  CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC what = {CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD, {STDERR_FILENO}};
  CUexternalSemaphore semaphore;
  EXPECT(cuImportExternalSemaphore(&semaphore, &what) == CUDA_ERROR_NOT_SUPPORTED);
}

int main() {
  open_device();
  draw_what_kernels_wrote();
  check_shape({37, 22, 1}, 6, 1);
  check_shape({19, 16, 1}, 3, 3);
  check_shape({9, 8, 4}, 4, 1);
  check_shape({8, 6, 1}, 1, 2, CUDA_ERROR_NOT_SUPPORTED);
  ranges_and_descriptors();
  semaphores_are_denied();
}
