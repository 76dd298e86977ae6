//! Turns SPIR-V into something that can be dispatched.

use crate::gpu::Gpu;
use ash::{khr, vk};
use backend_api::{Error, Result};
use std::ffi::CStr;
use std::io::Cursor;

#[derive(Clone, Copy)]
pub struct Recipe<'a> {
    pub code: &'a [u8],
    pub entry: &'a CStr,
    /// The value of each specialisation constant, by its id.
    pub constants: &'a [u32],
    pub subgroup_lanes: Option<u32>,
}

pub struct Pipeline {
    gpu: &'static Gpu,
    pub handle: vk::Pipeline,
}

impl Pipeline {
    pub fn new(gpu: &'static Gpu, recipe: Recipe<'_>) -> Result<Self> {
        let start = std::time::Instant::now();
        let logs = log::log_enabled!(log::Level::Debug);
        let (entry, constants) = (recipe.entry, recipe.constants);
        log::debug!("building {entry:?} {constants:?}");
        let pipeline = Self::build(gpu, recipe, logs)?;
        if logs {
            let (time, statistics) = (start.elapsed(), pipeline.statistics()?);
            log::debug!("built {entry:?} in {time:?}: {statistics:?}");
        }
        Ok(pipeline)
    }

    fn build(gpu: &'static Gpu, recipe: Recipe<'_>, with_statistics: bool) -> Result<Self> {
        let words = ash::util::read_spv(&mut Cursor::new(recipe.code))
            .map_err(|error| Error::Failed(format!("a kernel is not SPIR-V: {error}")))?;
        let entry = |constant_id| vk::SpecializationMapEntry {
            constant_id,
            offset: 4 * constant_id,
            size: 4,
        };
        let entries: Vec<_> = (0..recipe.constants.len() as u32).map(entry).collect();
        let values = recipe.constants.iter().flat_map(|it| it.to_ne_bytes());
        let values: Vec<_> = values.collect();
        let specialisation = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(&values);
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .name(recipe.entry)
            .specialization_info(&specialisation);
        let mut size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        if let Some(lanes) = recipe.subgroup_lanes {
            stage.flags = vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
            if gpu.support.controls_subgroups() {
                size.required_subgroup_size = lanes;
                stage = stage.push_next(&mut size);
            }
        }
        let mut description = vk::ComputePipelineCreateInfo::default().layout(gpu.layout);
        if with_statistics && has_statistics(gpu) {
            description.flags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
        }
        let name = format!("compiler, given {:?},", recipe.entry);
        // SAFETY: the module was made for this device's features, and the pipeline doesn't need it.
        let handles = gpu.call(&name, |device| unsafe {
            let code = vk::ShaderModuleCreateInfo::default().code(&words);
            let module = device.create_shader_module(&code, None)?;
            let descriptions = [description.stage(stage.module(module))];
            let made = device.create_compute_pipelines(Default::default(), &descriptions, None);
            device.destroy_shader_module(module, None);
            made.map_err(|(_, code)| code)
        })?;
        let handle = handles[0];
        gpu.note_new_pipeline();
        Ok(Self { gpu, handle })
    }

    /// The driver's own counts, such as registers and spills, for a pipeline built with them.
    fn statistics(&self) -> Result<Vec<(String, u64)>> {
        if !has_statistics(self.gpu) {
            return Ok(Vec::new());
        }
        let instance = &self.gpu.support.loader.instance;
        let which = vk::PipelineExecutableInfoKHR::default().pipeline(self.handle);
        self.gpu.call("statistics query", |device| {
            let extension = khr::pipeline_executable_properties::Device::new(instance, device);
            // SAFETY: the extension is enabled, and a compute pipeline has one executable.
            let all = unsafe { extension.get_pipeline_executable_statistics(&which) }?;
            let counts = all
                .iter()
                .filter(|it| it.format == vk::PipelineExecutableStatisticFormatKHR::UINT64);
            let pairs = counts.map(|it| {
                let name = it.name_as_c_str().unwrap_or_default().to_string_lossy();
                // SAFETY: the format says which field holds the value.
                (name.into_owned(), unsafe { it.value.u64 })
            });
            Ok(pairs.collect())
        })
    }
}

fn has_statistics(gpu: &Gpu) -> bool {
    gpu.support.features.statistics.pipeline_executable_info != 0
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // SAFETY: the work that used it has ended.
        self.gpu
            .release(|device| unsafe { device.destroy_pipeline(self.handle, None) });
    }
}
