//! Looks up the function and the source line of host calls, in their object files.

use gimli::{Dwarf, EndianRcSlice, LittleEndian, SectionId};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSymbol, ReadCache};
use ptx_abi::checks::is_library_header;
use ptx_names::demangled;
use rustc_hash::FxHashMap;
use sanitizer::finding::{Frame, Line};
use std::convert::Infallible;
use std::fs::File;
use std::ops::Range;

const SHOWN_FRAMES: usize = 8;

#[derive(Default)]
pub struct Symbols(FxHashMap<String, Option<ObjectFile>>);

struct ObjectFile {
    /// By rising address.
    functions: Vec<(Range<u64>, String)>,
    lines: Option<addr2line::Context<EndianRcSlice<LittleEndian>>>,
}

impl ObjectFile {
    fn read(path: &str) -> Option<Self> {
        let file = ReadCache::new(File::open(path).ok()?);
        let elf = ElfFile64::<object::Endianness, _>::parse(&file).ok()?;
        let symbols = elf.symbols().chain(elf.dynamic_symbols());
        let functions = symbols.filter(|it| it.size() > 0).filter_map(|it| {
            let range = it.address()..it.address().checked_add(it.size())?;
            Some((range, it.name().ok()?.to_owned()))
        });
        let mut functions = Vec::from_iter(functions);
        functions.sort_by_key(|it| it.0.start);
        let section = |id: SectionId| {
            let data = (elf.section_by_name(id.name())).and_then(|it| it.uncompressed_data().ok());
            let bytes = data.as_deref().unwrap_or_default();
            Ok::<_, Infallible>(EndianRcSlice::new(bytes.into(), LittleEndian))
        };
        let lines = addr2line::Context::from_dwarf(Dwarf::load(section).ok()?).ok();
        Some(Self { functions, lines })
    }

    /// One frame for each inlined call.
    fn frames(&self, frame: &Frame) -> Vec<Frame> {
        let earlier = self
            .functions
            .partition_point(|it| it.0.start <= frame.address);
        let symbol = self.functions[..earlier]
            .last()
            .filter(|it| it.0.contains(&frame.address));
        let mut frames = Vec::new();
        let found = (self.lines.as_ref())
            .and_then(|it| it.find_frames(frame.address).skip_all_loads().ok());
        if let Some(mut found) = found {
            while let Ok(Some(inlined)) = found.next() {
                let line = |it: addr2line::Location<'_>| {
                    let (file, line) = (it.file?.to_owned(), it.line?);
                    Some(Line { file, line })
                };
                frames.push(Frame {
                    function: (inlined.function)
                        .and_then(|it| Some(it.raw_name().ok()?.into_owned())),
                    source: inlined.location.and_then(line),
                    ..frame.clone()
                });
            }
        }
        if frames.is_empty() {
            frames.push(frame.clone());
        }
        if let (Some(outermost), Some((_, name))) = (frames.last_mut(), symbol) {
            outermost.function = Some(name.clone());
        }
        frames
    }
}

impl Symbols {
    /// Fills in the frames, and keeps those from the program's call of CUDA up to `main`.
    pub fn explain(&mut self, frames: &mut Vec<Frame>) {
        let mut explained = Vec::new();
        for frame in frames.drain(..) {
            let file = frame.object.clone().and_then(|path| {
                let entry = self.0.entry(path);
                entry.or_insert_with_key(|it| ObjectFile::read(it)).as_ref()
            });
            explained.extend(file.map_or_else(|| vec![frame.clone()], |it| it.frames(&frame)));
        }
        let is_named =
            |frame: &Frame, wanted: fn(&str) -> bool| frame.function.as_deref().is_some_and(wanted);
        let runtime_call =
            (explained.iter().take(SHOWN_FRAMES)).position(|it| is_named(it, is_runtime_call));
        explained.drain(..runtime_call.unwrap_or(0));
        let is_wrapper = |it: &Frame| {
            it.source
                .as_ref()
                .is_some_and(|it| is_library_header(&it.file))
        };
        for mut frame in explained
            .into_iter()
            .filter(|it| !is_wrapper(it))
            .take(SHOWN_FRAMES)
        {
            let is_main = is_named(&frame, |name| name == "main");
            frame.function = frame.function.as_deref().map(demangled);
            frames.push(frame);
            if is_main {
                break;
            }
        }
    }
}

/// Such as `cudaMalloc`. The runtime's other functions have no names worth showing.
fn is_runtime_call(name: &str) -> bool {
    (name.strip_prefix("cuda")).is_some_and(|rest| rest.starts_with(char::is_uppercase))
}
