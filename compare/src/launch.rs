//! A launch, and what came of it. All addresses are those of the program that made it.

use crate::{Texture, damaged, require};
use ptx_abi::CompileError;
use ptx_syntax::{Program, Unit};
use serde::{Deserialize, Serialize};
use std::io;
use std::sync::Arc;

/// The units of a module.
#[derive(Debug, PartialEq)]
pub struct Ptx(pub Vec<String>);

impl Ptx {
    pub fn link(&self) -> Result<Program, CompileError> {
        let units = self
            .0
            .iter()
            .map(|it| Unit::index(it.clone()).map(Arc::new));
        Program::link_partly(units.collect::<Result<_, _>>()?)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub ptx: Arc<Ptx>,
    pub description: Description,
    /// What each region held before it.
    pub contents: Vec<Vec<u8>>,
}

impl Launch {
    /// Whether moving it changes anything in its memory.
    pub fn may_hold_pointers(&self) -> bool {
        let description = &self.description;
        let mut all = (description.regions.iter().zip(&self.contents))
            .flat_map(|(region, bytes)| crate::words(region.address, bytes));
        all.any(|word| !description.regions_behind(word).is_empty())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub kernel: String,
    /// Its place among the module's kernels, since several units may each have one of this name.
    pub kernel_index: usize,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    pub stack_bytes: u32,
    pub cooperative: bool,
    pub arguments: Vec<u8>,
    /// All memory that the kernel can reach, by rising address.
    pub regions: Vec<Region>,
    pub textures: Vec<Texture>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Region {
    pub address: u64,
    pub bytes: u64,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Kind {
    Device,
    Pinned,
    Managed,
    /// One of the kernel's own module.
    Variable {
        id: u32,
        name: String,
    },
    /// That of a kernel which calls `malloc` or `free`.
    Heap,
}

impl Region {
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.bytes)
    }
}

impl Description {
    /// The index of the region that an address is in, or right behind.
    pub fn region_at(&self, address: u64) -> Option<usize> {
        let after = self.regions.partition_point(|it| it.address <= address);
        (after.checked_sub(1)).filter(|&index| address <= self.regions[index].end())
    }

    /// The regions that a pointer or a texture object leads to.
    pub(crate) fn regions_behind(&self, word: u64) -> Vec<usize> {
        let addresses = match self.textures.iter().find(|it| it.object == word) {
            Some(texture) => Vec::from_iter(texture.levels.iter().map(|it| it.address)),
            None => vec![word],
        };
        Vec::from_iter(addresses.into_iter().filter_map(|it| self.region_at(it)))
    }

    pub fn memory_bytes(&self) -> u64 {
        let sizes = self.regions.iter().map(|it| it.bytes);
        sizes.fold(0, u64::saturating_add)
    }

    /// Checks all that needs no look at the PTX.
    pub fn check(&self) -> io::Result<()> {
        let mut free = 1;
        for region in &self.regions {
            let end = (region.address.checked_add(region.bytes))
                .filter(|_| region.address >= free && region.bytes > 0);
            free = end.ok_or_else(|| damaged("its regions of memory are empty or overlap"))?;
        }
        let heaps = self.regions.iter().filter(|it| it.kind == Kind::Heap);
        require(heaps.count() <= 1, "it has several heaps")?;
        self.textures.iter().try_for_each(|it| it.check(self))
    }

    /// Checks that it describes a kernel of this program.
    pub fn check_against(&self, program: &Program) -> io::Result<()> {
        let kernel = program.kernels().get(self.kernel_index);
        let kernel = (kernel.filter(|it| it.name == self.kernel))
            .ok_or_else(|| damaged("its PTX lacks the kernel"))?;
        let fit = self.arguments.len() == kernel.parameter_bytes() as usize;
        require(fit, "its arguments do not fit the kernel")?;
        for region in &self.regions {
            if let Kind::Variable { id, name } = &region.kind {
                let variable = program.variables().get(*id as usize);
                let fits = variable.is_some_and(|it| it.name == *name && it.size == region.bytes);
                require(fits, "its variables are not those of its PTX")?;
            }
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub ending: Ending,
    /// What each region held afterwards, if that is not what it held before. Empty after an error.
    pub changes: Vec<Option<Vec<u8>>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ending {
    pub device: String,
    pub error: Option<String>,
}

impl Outcome {
    pub fn new(device: &str, launch: &Launch, contents: Result<Vec<Vec<u8>>, String>) -> Self {
        let (contents, error) = match contents {
            Ok(contents) => (contents, None),
            Err(error) => (Vec::new(), Some(error)),
        };
        let pairs = contents.into_iter().zip(&launch.contents);
        let changes = pairs.map(|(after, before)| (after != *before).then_some(after));
        Self {
            ending: Ending {
                device: device.to_owned(),
                error,
            },
            changes: changes.collect(),
        }
    }

    pub(crate) fn contents<'a>(&'a self, launch: &'a Launch, region: usize) -> &'a [u8] {
        let changed = self.changes.get(region).and_then(Option::as_ref);
        changed.unwrap_or(&launch.contents[region])
    }

    pub(crate) fn outline(&self) -> Outline {
        Outline {
            ending: self.ending.clone(),
            changed: self.changes.iter().map(Option::is_some).collect(),
        }
    }
}

/// An outcome without its bytes.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Outline {
    ending: Ending,
    pub changed: Vec<bool>,
}

impl Outline {
    /// `read` gets a region's index and size.
    pub fn fill(
        self,
        regions: &[Region],
        mut read: impl FnMut(usize, u64) -> io::Result<Vec<u8>>,
    ) -> io::Result<Outcome> {
        let expected = self.ending.error.as_ref().map_or(regions.len(), |_| 0);
        let fit = self.changed.len() == expected;
        require(fit, "its results do not fit its memory")?;
        let changes = (self.changed.iter().zip(regions).enumerate())
            .map(|(index, (changed, it))| changed.then(|| read(index, it.bytes)).transpose());
        Ok(Outcome {
            changes: changes.collect::<io::Result<_>>()?,
            ending: self.ending,
        })
    }
}
