// Shows what subgroups and `fma` really do. `probe.rs` knows the right answers.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require

layout(local_size_x = 128) in;

struct Answer {
    uint lane, shuffled, ballot_low, ballot_high;
    float residue;
};

layout(buffer_reference, buffer_reference_align = 4) buffer Answers { Answer of[]; };

layout(push_constant) uniform Question {
    Answers answers;
    float factor, addend;
};

void main() {
    uint thread = gl_LocalInvocationIndex, lane = gl_SubgroupInvocationID;
    uint shuffled = subgroupShuffle(thread, (lane * 7 + 3) % gl_SubgroupSize);
    uvec4 ballot = subgroupBallot(thread % 3 == 0);
    precise float residue = fma(factor, factor, addend);
    answers.of[thread] = Answer(lane, shuffled, ballot.x, ballot.y, residue);
}
