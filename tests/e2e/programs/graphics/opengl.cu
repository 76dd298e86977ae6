// Shares buffers and images with OpenGL contexts that have no window.

#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <cudaGL.h>
#include <cuda_gl_interop.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "scene.h"

static EGLDisplay display;

static void use_context(EGLint profile) {
  EGLint attributes[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 2,
                         EGL_CONTEXT_OPENGL_PROFILE_MASK, profile, EGL_NONE};
  EXPECT(eglBindAPI(EGL_OPENGL_API));
  EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, attributes);
  EXPECT(context && eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context));
}

static GLuint new_buffer(const Bytes& data) {
  GLuint buffer;
  glGenBuffers(1, &buffer);
  glBindBuffer(GL_ARRAY_BUFFER, buffer);
  glBufferData(GL_ARRAY_BUFFER, data.size(), data.data(), GL_DYNAMIC_DRAW);
  return buffer;
}

static Bytes bound_buffer(size_t size) {
  auto* start = (unsigned char*)glMapBufferRange(GL_ARRAY_BUFFER, 0, size, GL_MAP_READ_BIT);
  EXPECT(start);
  Bytes bytes(start, start + size);
  glUnmapBuffer(GL_ARRAY_BUFFER);
  return bytes;
}

static GLuint new_texture(GLenum target) {
  GLuint texture;
  glGenTextures(1, &texture);
  glBindTexture(target, texture);
  glTexParameteri(target, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
  return texture;
}

// It becomes the place to draw to and to read from.
static GLuint new_picture() {
  GLuint renderbuffer, framebuffer;
  glGenRenderbuffers(1, &renderbuffer);
  glBindRenderbuffer(GL_RENDERBUFFER, renderbuffer);
  glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, WIDTH, HEIGHT);
  glGenFramebuffers(1, &framebuffer);
  glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
  glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, renderbuffer);
  glViewport(0, 0, WIDTH, HEIGHT);
  return renderbuffer;
}

static void use_shaders() {
  GLuint program = glCreateProgram(), vertices;
  for (GLenum stage : {GL_VERTEX_SHADER, GL_FRAGMENT_SHADER}) {
    std::stringstream file;
    file << std::ifstream(stage == GL_VERTEX_SHADER ? "scene.vert" : "scene.frag").rdbuf();
    std::string text = file.str();
    const char* start = text.c_str();
    GLuint shader = glCreateShader(stage);
    glShaderSource(shader, 1, &start, nullptr);
    glCompileShader(shader);
    glAttachShader(program, shader);
  }
  glLinkProgram(program);
  glUseProgram(program);
  glGenVertexArrays(1, &vertices);
  glBindVertexArray(vertices);
  glEnableVertexAttribArray(0);
  glVertexAttribPointer(0, 2, GL_FLOAT, GL_FALSE, 0, nullptr);
}

// Through the runtime, on a stream that is still busy when the resources are unmapped.
static void draw_what_kernels_wrote() {
  unsigned count;
  int device = -1;
  OK(cudaGLGetDevices(&count, &device, 1, cudaGLDeviceListAll));
  EXPECT(count == 1 && device == 0);
  GLuint buffer = new_buffer(Bytes(CORNERS * sizeof(float2))), texture = new_texture(GL_TEXTURE_2D);
  glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, WIDTH, HEIGHT, 0, GL_RGBA, GL_UNSIGNED_BYTE, nullptr);
  new_picture();
  use_shaders();
  cudaGraphicsResource_t both[2];
  OK(cudaGraphicsGLRegisterBuffer(&both[0], buffer, cudaGraphicsRegisterFlagsWriteDiscard));
  OK(cudaGraphicsGLRegisterImage(&both[1], texture, GL_TEXTURE_2D, cudaGraphicsRegisterFlagsSurfaceLoadStore));
  cudaStream_t stream;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  for (int frame = 0; frame < 3; frame++) {
    void* corners;
    size_t size;
    cudaArray_t texels;
    OK(cudaGraphicsMapResources(2, both, stream));
    OK(cudaGraphicsResourceGetMappedPointer(&corners, &size, both[0]));
    EXPECT(size == CORNERS * sizeof(float2));
    OK(cudaGraphicsSubResourceGetMappedArray(&texels, both[1], 0, 0));
    OK(cudaLaunchHostFunc(stream, [](void*) { usleep(20000); }, nullptr));
    cudaSurfaceObject_t surface = fill_scene(corners, texels, frame, stream);
    OK(cudaGraphicsUnmapResources(2, both, stream));
    glClear(GL_COLOR_BUFFER_BIT);
    glDrawArrays(GL_TRIANGLE_STRIP, 0, CORNERS);
    unsigned pixels[WIDTH * HEIGHT];
    glReadPixels(0, 0, WIDTH, HEIGHT, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
    check_picture(pixels, frame);
    OK(cudaDestroySurfaceObject(surface));
  }
  for (auto resource : both) OK(cudaGraphicsUnregisterResource(resource));
}

static void exchange(CUdeviceptr address, size_t size, const Bytes& old, const Bytes& fresh) {
  Bytes found(size);
  OK(cuMemcpyDtoH(found.data(), address, size));
  EXPECT(found == old);
  OK(cuMemcpyHtoD(address, fresh.data(), size));
}

static void exchange(CUgraphicsResource resource, const Bytes& old, const Bytes& fresh) {
  CUdeviceptr address;
  size_t size;
  OK(cuGraphicsMapResources(1, &resource, 0));
  OK(cuGraphicsResourceGetMappedPointer(&address, &size, resource));
  exchange(address, size, old, fresh);
  OK(cuGraphicsUnmapResources(1, &resource, 0));
}

static void buffers() {
  Bytes a = pattern(1001, 1), b = pattern(1001, 2), larger = pattern(5000, 3);
  CUgraphicsResource resource;
  OK(cuGraphicsGLRegisterBuffer(&resource, new_buffer(a), 0));
  exchange(resource, a, b);
  EXPECT(bound_buffer(b.size()) == b);

  OK(cuGraphicsResourceSetMapFlags(resource, CU_GRAPHICS_MAP_RESOURCE_FLAGS_READ_ONLY));
  exchange(resource, b, a);
  EXPECT(bound_buffer(b.size()) == b);

  // OpenGL's contents are not fetched.
  OK(cuGraphicsResourceSetMapFlags(resource, CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD));
  exchange(resource, a, a);
  EXPECT(bound_buffer(a.size()) == a);

  glBufferData(GL_ARRAY_BUFFER, larger.size(), larger.data(), GL_STATIC_DRAW);
  exchange(resource, larger, larger);

  // Storage that the host may not write.
  glBufferStorage(GL_ARRAY_BUFFER, a.size(), a.data(), GL_MAP_READ_BIT);
  exchange(resource, a, b);
  EXPECT(bound_buffer(b.size()) == b);
  OK(cuGraphicsUnregisterResource(resource));
}

static void old_calls() {
  Bytes a = pattern(64, 1), b = pattern(64, 2);
  GLuint buffer = new_buffer(a);
  CUcontext context;
  CUdeviceptr address;
  size_t size;
  OK(cuGLCtxCreate(&context, 0, 0));
  OK(cuGLInit());
  OK(cuGLRegisterBufferObject(buffer));
  OK(cuGLMapBufferObject(&address, &size, buffer));
  exchange(address, size, a, b);
  OK(cuGLUnmapBufferObject(buffer));
  OK(cuGLSetBufferObjectMapFlags(buffer, CU_GL_MAP_RESOURCE_FLAGS_READ_ONLY));
  OK(cuGLMapBufferObjectAsync(&address, &size, buffer, 0));
  exchange(address, size, b, a);
  OK(cuGLUnmapBufferObjectAsync(buffer, 0));
  EXPECT(bound_buffer(size) == b);
  OK(cuGLUnregisterBufferObject(buffer));
  EXPECT(cuGLMapBufferObject(&address, &size, buffer) == CUDA_ERROR_INVALID_VALUE);

  // A resource ends with its context, even while it is mapped.
  CUgraphicsResource resource;
  OK(cuGraphicsGLRegisterBuffer(&resource, buffer, 0));
  OK(cuGraphicsMapResources(1, &resource, 0));
  OK(cuCtxDestroy(context));
  EXPECT(cuGraphicsUnregisterResource(resource) == CUDA_ERROR_INVALID_HANDLE);
}

struct Format {
  GLenum internal, order, type;
  CUarray_format cuda;
  unsigned channels, bytes;
};

static void check_format(Format format) {
  dim3 size(5 * format.channels * format.bytes, 3);
  Bytes a = pattern(size.x * size.y, 1), b = pattern(a.size(), 2), found(a.size());
  GLuint texture = new_texture(GL_TEXTURE_2D);
  glTexImage2D(GL_TEXTURE_2D, 0, format.internal, 5, 3, 0, format.order, format.type, a.data());
  CUgraphicsResource resource;
  CUarray array;
  CUDA_ARRAY_DESCRIPTOR shape;
  OK(cuGraphicsGLRegisterImage(&resource, texture, GL_TEXTURE_2D, 0));
  OK(cuGraphicsMapResources(1, &resource, 0));
  OK(cuGraphicsSubResourceGetMappedArray(&array, resource, 0, 0));
  OK(cuArrayGetDescriptor(&shape, array));
  EXPECT(shape.Width == 5 && shape.Height == 3 && shape.Format == format.cuda && shape.NumChannels == format.channels);
  exchange(array, size, a, b);
  OK(cuGraphicsUnmapResources(1, &resource, 0));
  glGetTexImage(GL_TEXTURE_2D, 0, format.order, format.type, found.data());
  EXPECT(found == b);
  OK(cuGraphicsUnregisterResource(resource));
}

// `OLD` and `EXT` are the suffixes of the names of float and integer formats.
#define FAMILY(NAME, OLD, EXT, order, integers, channels)                                              \
  check_format({NAME##16F##OLD, order, GL_HALF_FLOAT, CU_AD_FORMAT_HALF, channels, 2});                \
  check_format({NAME##32F##OLD, order, GL_FLOAT, CU_AD_FORMAT_FLOAT, channels, 4});                    \
  check_format({NAME##8UI##EXT, integers, GL_UNSIGNED_BYTE, CU_AD_FORMAT_UNSIGNED_INT8, channels, 1}); \
  check_format({NAME##16UI##EXT, integers, GL_UNSIGNED_SHORT, CU_AD_FORMAT_UNSIGNED_INT16, channels, 2}); \
  check_format({NAME##32UI##EXT, integers, GL_UNSIGNED_INT, CU_AD_FORMAT_UNSIGNED_INT32, channels, 4}); \
  check_format({NAME##8I##EXT, integers, GL_BYTE, CU_AD_FORMAT_SIGNED_INT8, channels, 1});             \
  check_format({NAME##16I##EXT, integers, GL_SHORT, CU_AD_FORMAT_SIGNED_INT16, channels, 2});          \
  check_format({NAME##32I##EXT, integers, GL_INT, CU_AD_FORMAT_SIGNED_INT32, channels, 4})

static void check_fractions(GLenum bare, GLenum bytes, GLenum shorts, GLenum order, unsigned channels) {
  for (GLenum internal : {bare, bytes})
    check_format({internal, order, GL_UNSIGNED_BYTE, CU_AD_FORMAT_UNSIGNED_INT8, channels, 1});
  check_format({shorts, order, GL_UNSIGNED_SHORT, CU_AD_FORMAT_UNSIGNED_INT16, channels, 2});
}

static void formats() {
  check_fractions(GL_RED, GL_R8, GL_R16, GL_RED, 1);
  check_fractions(GL_RG, GL_RG8, GL_RG16, GL_RG, 2);
  check_fractions(GL_RGBA, GL_RGBA8, GL_RGBA16, GL_RGBA, 4);
  check_format({GL_SRGB8_ALPHA8, GL_RGBA, GL_UNSIGNED_BYTE, CU_AD_FORMAT_UNSIGNED_INT8, 4, 1});
  FAMILY(GL_R, , , GL_RED, GL_RED_INTEGER, 1);
  FAMILY(GL_RG, , , GL_RG, GL_RG_INTEGER, 2);
  FAMILY(GL_RGBA, , , GL_RGBA, GL_RGBA_INTEGER, 4);
}

static void old_formats() {
  check_fractions(GL_ALPHA, GL_ALPHA8, GL_ALPHA16, GL_ALPHA, 1);
  check_fractions(GL_LUMINANCE, GL_LUMINANCE8, GL_LUMINANCE16, GL_LUMINANCE, 1);
  check_fractions(GL_INTENSITY, GL_INTENSITY8, GL_INTENSITY16, GL_RED, 1);
  check_fractions(GL_LUMINANCE_ALPHA, GL_LUMINANCE8_ALPHA8, GL_LUMINANCE16_ALPHA16, GL_LUMINANCE_ALPHA, 2);
  FAMILY(GL_ALPHA, _ARB, _EXT, GL_ALPHA, GL_ALPHA_INTEGER, 1);
  FAMILY(GL_LUMINANCE, _ARB, _EXT, GL_LUMINANCE, GL_RED_INTEGER, 1);
  FAMILY(GL_INTENSITY, _ARB, _EXT, GL_RED, GL_RED_INTEGER, 1);
  FAMILY(GL_LUMINANCE_ALPHA, _ARB, _EXT, GL_LUMINANCE_ALPHA, GL_LUMINANCE_ALPHA_INTEGER_EXT, 2);
}

// Each level is reached whole through the mipmap, and then its last layer alone.
static void check_shape(GLenum target, unsigned levels, dim3 size) {
  bool is_solid = target == GL_TEXTURE_3D, has_depth = is_solid || target == GL_TEXTURE_2D_ARRAY;
  GLuint texture = new_texture(target);
  if (has_depth) glTexStorage3D(target, levels, GL_R8UI, size.x, size.y, size.z);
  else glTexStorage2D(target, levels, GL_R8UI, size.x, size.y);
  CUgraphicsResource resource;
  OK(cuGraphicsGLRegisterImage(&resource, texture, target, CU_GRAPHICS_REGISTER_FLAGS_TEXTURE_GATHER));
  for (unsigned level = 0; level < levels; level++) {
    dim3 at(max(size.x >> level, 1u), max(size.y >> level, 1u), is_solid ? max(size.z >> level, 1u) : size.z);
    Bytes a = pattern(at.x * at.y * at.z, level), b = pattern(a.size(), 9), found(a.size());
    if (at.z > 1 || has_depth)
      glTextureSubImage3D(texture, level, 0, 0, 0, at.x, at.y, at.z, GL_RED_INTEGER, GL_UNSIGNED_BYTE, a.data());
    else glTextureSubImage2D(texture, level, 0, 0, at.x, at.y, GL_RED_INTEGER, GL_UNSIGNED_BYTE, a.data());
    CUmipmappedArray mipmap;
    CUarray array;
    OK(cuGraphicsMapResources(1, &resource, 0));
    OK(cuGraphicsResourceGetMappedMipmappedArray(&mipmap, resource));
    OK(cuMipmappedArrayGetLevel(&array, mipmap, level));
    exchange(array, at, a, b);
    unsigned layers = is_solid ? 1 : at.z;
    Bytes last(b.end() - b.size() / layers, b.end()), fresh = pattern(last.size(), 20);
    EXPECT(cuGraphicsSubResourceGetMappedArray(&array, resource, layers, level) == CUDA_ERROR_INVALID_VALUE);
    EXPECT(cuGraphicsSubResourceGetMappedArray(&array, resource, 0, levels) == CUDA_ERROR_INVALID_VALUE);
    OK(cuGraphicsSubResourceGetMappedArray(&array, resource, layers - 1, level));
    exchange(array, dim3(at.x, at.y, at.z / layers), last, fresh);
    std::copy(fresh.begin(), fresh.end(), b.end() - fresh.size());
    OK(cuGraphicsUnmapResources(1, &resource, 0));
    glGetTextureImage(texture, level, GL_RED_INTEGER, GL_UNSIGNED_BYTE, found.size(), found.data());
    EXPECT(found == b);
  }
  OK(cuGraphicsUnregisterResource(resource));
}

static std::vector<GLint> state() {
  std::vector<GLint> values;
  for (GLenum name : {GL_ARRAY_BUFFER_BINDING, GL_PIXEL_PACK_BUFFER_BINDING, GL_PIXEL_UNPACK_BUFFER_BINDING,
                      GL_TEXTURE_BINDING_2D, GL_RENDERBUFFER_BINDING, GL_PACK_ROW_LENGTH, GL_UNPACK_SKIP_ROWS,
                      GL_PACK_ALIGNMENT, GL_RED_SCALE})
    glGetIntegerv(name, &values.emplace_back());
  return values;
}

// Settings that would spoil a transfer have no effect on it, and stay.
static void renderbuffer_among_odd_settings() {
  GLuint renderbuffer = new_picture();
  glClearColor(0.2f, 0.2f, 0.2f, 0.2f);
  glClear(GL_COLOR_BUFFER_BIT);
  Bytes grey(WIDTH * HEIGHT * 4, 51), fresh = pattern(grey.size(), 1), found(grey.size());
  glPushClientAttrib(GL_CLIENT_PIXEL_STORE_BIT);
  glBindRenderbuffer(GL_RENDERBUFFER, 0);
  new_texture(GL_TEXTURE_2D);
  glBindBuffer(GL_PIXEL_PACK_BUFFER, new_buffer(grey));
  glBindBuffer(GL_PIXEL_UNPACK_BUFFER, new_buffer(grey));
  glPixelStorei(GL_PACK_ROW_LENGTH, 77);
  glPixelStorei(GL_UNPACK_SKIP_ROWS, 5);
  glPixelStorei(GL_PACK_ALIGNMENT, 8);
  glPixelTransferf(GL_RED_SCALE, 3);
  glEnable(0);
  auto before = state();
  CUgraphicsResource resource;
  CUarray array;
  OK(cuGraphicsGLRegisterImage(&resource, renderbuffer, GL_RENDERBUFFER, 0));
  OK(cuGraphicsMapResources(1, &resource, 0));
  OK(cuGraphicsSubResourceGetMappedArray(&array, resource, 0, 0));
  exchange(array, dim3(WIDTH * 4, HEIGHT), grey, fresh);
  OK(cuGraphicsUnmapResources(1, &resource, 0));
  OK(cuGraphicsUnregisterResource(resource));
  EXPECT(state() == before && glGetError() == GL_INVALID_ENUM);
  glPopClientAttrib();
  glPixelTransferf(GL_RED_SCALE, 1);
  glReadPixels(0, 0, WIDTH, HEIGHT, GL_RGBA, GL_UNSIGNED_BYTE, found.data());
  EXPECT(found == fresh);
}

static void mistakes() {
  CUgraphicsResource buffer, image, none;
  CUdeviceptr address;
  CUarray array;
  size_t size;
  GLuint name = new_buffer(Bytes(8)), texture = new_texture(GL_TEXTURE_2D);
  EXPECT(cuGraphicsGLRegisterBuffer(&none, 12345, 0) == CUDA_ERROR_INVALID_VALUE);
  EXPECT(cuGraphicsGLRegisterBuffer(&none, name, 3) == CUDA_ERROR_INVALID_VALUE);
  EXPECT(cuGraphicsGLRegisterImage(&none, texture, GL_TEXTURE_2D, 0) == CUDA_ERROR_INVALID_VALUE);
  glTexImage2D(GL_TEXTURE_2D, 0, GL_DEPTH_COMPONENT16, 4, 4, 0, GL_DEPTH_COMPONENT, GL_FLOAT, nullptr);
  EXPECT(cuGraphicsGLRegisterImage(&none, texture, GL_TEXTURE_2D, 0) == CUDA_ERROR_INVALID_VALUE);
  glTexImage2D(GL_TEXTURE_2D, 0, GL_R8, 4, 4, 0, GL_RED, GL_FLOAT, nullptr);
  EXPECT(cuGraphicsGLRegisterImage(&none, texture, GL_TEXTURE_3D, 0) == CUDA_ERROR_INVALID_VALUE);
  EXPECT(glGetError() == GL_INVALID_OPERATION);
  OK(cuGraphicsGLRegisterImage(&image, texture, GL_TEXTURE_2D, 0));
  OK(cuGraphicsGLRegisterBuffer(&buffer, name, 0));

  CUgraphicsResource twice[] = {buffer, buffer}, both[] = {buffer, image};
  EXPECT(cuGraphicsMapResources(2, twice, 0) == CUDA_ERROR_INVALID_HANDLE);
  EXPECT(cuGraphicsUnmapResources(1, &buffer, 0) == CUDA_ERROR_NOT_MAPPED);
  OK(cuGraphicsMapResources(1, &image, 0));
  EXPECT(cuGraphicsMapResources(2, both, 0) == CUDA_ERROR_ALREADY_MAPPED);
  EXPECT(cuGraphicsResourceGetMappedPointer(&address, &size, buffer) == CUDA_ERROR_NOT_MAPPED);
  EXPECT(cuGraphicsResourceSetMapFlags(image, 0) == CUDA_ERROR_ALREADY_MAPPED);
  EXPECT(cuGraphicsResourceGetMappedPointer(&address, &size, image) == CUDA_ERROR_NOT_MAPPED_AS_POINTER);
  OK(cuGraphicsMapResources(1, &buffer, 0));
  EXPECT(cuGraphicsSubResourceGetMappedArray(&array, buffer, 0, 0) == CUDA_ERROR_NOT_MAPPED_AS_ARRAY);
  OK(cuGraphicsResourceGetMappedPointer(&address, &size, buffer));
  EXPECT(cuMemFree(address) == CUDA_ERROR_INVALID_VALUE);
  OK(cuGraphicsSubResourceGetMappedArray(&array, image, 0, 0));

  // The object goes while it is mapped.
  glDeleteBuffers(1, &name);
  EXPECT(cuGraphicsUnmapResources(2, both, 0) == CUDA_ERROR_INVALID_VALUE);
  for (auto resource : both) OK(cuGraphicsUnregisterResource(resource));
  CUDA_ARRAY_DESCRIPTOR shape;
  EXPECT(cuArrayGetDescriptor(&shape, array) == CUDA_ERROR_INVALID_HANDLE);
  EXPECT(cuMemsetD8(address, 0, 1) == CUDA_ERROR_INVALID_VALUE);
  EXPECT(cuGraphicsMapResources(1, &image, 0) == CUDA_ERROR_INVALID_HANDLE);
}

int main() {
  CUgraphicsResource resource;
  unsigned count;
  CUdevice device;
  OK(cudaFree(nullptr));
  EXPECT(cuGraphicsGLRegisterBuffer(&resource, 1, 0) == CUDA_ERROR_INVALID_GRAPHICS_CONTEXT);
  EXPECT(cuGLGetDevices(&count, &device, 1, CU_GL_DEVICE_LIST_ALL) == CUDA_ERROR_INVALID_GRAPHICS_CONTEXT);
  display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, nullptr);
  EXPECT(eglInitialize(display, nullptr, nullptr));

  for (EGLint profile : {EGL_CONTEXT_OPENGL_CORE_PROFILE_BIT, EGL_CONTEXT_OPENGL_COMPATIBILITY_PROFILE_BIT}) {
    use_context(profile);
    glPixelStorei(GL_PACK_ALIGNMENT, 1);
    glPixelStorei(GL_UNPACK_ALIGNMENT, 1);
    draw_what_kernels_wrote();
    buffers();
    formats();
    check_shape(GL_TEXTURE_2D, 4, dim3(13, 6));
    check_shape(GL_TEXTURE_RECTANGLE, 1, dim3(7, 3));
    check_shape(GL_TEXTURE_3D, 4, dim3(5, 3, 9));
    check_shape(GL_TEXTURE_2D_ARRAY, 2, dim3(6, 5, 3));
    check_shape(GL_TEXTURE_CUBE_MAP, 3, dim3(6, 6, 6));
    mistakes();
    OK(glGetError());
  }
  old_formats();
  old_calls();
  renderbuffer_among_odd_settings();
  OK(glGetError());
}
