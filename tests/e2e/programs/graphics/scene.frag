#version 450
layout(binding = 0) uniform sampler2D texels;
layout(location = 0) out vec4 pixel;
void main() { pixel = texelFetch(texels, ivec2(gl_FragCoord.xy), 0); }
