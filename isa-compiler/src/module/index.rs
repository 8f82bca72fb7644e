//! One pass over a module that finds where things are. Function bodies are only skipped.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::{AddressingModel, Decoration, ExecutionModel, LinkageType, MemoryModel, Op};

use super::instruction::{Id, Instruction};
use crate::error::{Result, malformed, unsupported};

const HEADER_WORDS: usize = 5;
const NEWEST_MINOR_VERSION: u32 = 4;
/// Of one id. They are searched at each of its uses.
const MAX_DECORATIONS: usize = 64;

/// The position of an instruction in [`Index::words`].
type Position = usize;

#[derive(Debug)]
pub(crate) struct EntryPoint {
    pub name: String,
    pub function: Id,
}

/// A name under which a function or variable is imported or exported.
#[derive(Debug)]
pub(crate) struct Linkage {
    pub name: String,
    pub kind: LinkageKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LinkageKind {
    Import,
    Export,
    /// Several modules may define it alike.
    Repeatable,
}

#[derive(Debug, Default)]
pub(crate) struct Index {
    words: Vec<u32>,
    /// Everything that is defined outside a function, and the functions.
    definitions: FxHashMap<Id, Position>,
    function_ends: FxHashMap<Id, Position>,
    names: FxHashMap<Id, Position>,
    decorations: FxHashMap<Id, SmallVec<[Position; 2]>>,
    decoration_groups: FxHashMap<Id, SmallVec<[Id; 2]>>,
    execution_modes: FxHashMap<Id, SmallVec<[Position; 2]>>,
    linkages: FxHashMap<Id, Linkage>,
    pub exports: FxHashMap<String, Id>,
    pub entry_points: Vec<EntryPoint>,
    pub specializations: FxHashMap<u32, Id>,
    /// The translator's notes on kernel arguments, by `topic.kernel`.
    pub argument_notes: FxHashMap<String, String>,
}

impl Index {
    pub fn build(bytes: &[u8]) -> Result<Self> {
        let words = words_of(bytes)?;
        let mut index = Self::default();
        let mut open_function = None;
        let mut has_memory_model = false;
        let mut position = HEADER_WORDS;
        while position < words.len() {
            let instruction = Instruction::decode(&words[position..])?;
            match (instruction.op, open_function) {
                (Op::Function, None) => {
                    open_function = Some(instruction.word(1)?);
                    index.define(instruction.word(1)?, position)?;
                }
                (Op::Function, Some(_)) => return Err(malformed!("a function has no end")),
                (Op::FunctionEnd, Some(function)) => {
                    index.function_ends.insert(function, position);
                    open_function = None;
                }
                (Op::Label, Some(function)) => index.note_body(function),
                (_, Some(_)) => {}
                (Op::MemoryModel, None) => {
                    check_memory_model(instruction)?;
                    has_memory_model = true;
                }
                (_, None) => index.note(instruction, position)?,
            }
            position += instruction.word_count();
        }
        if open_function.is_some() {
            return Err(malformed!("a function has no end"));
        }
        if !has_memory_model {
            return Err(malformed!("the module has no OpMemoryModel"));
        }
        for entry_point in &index.entry_points {
            if !index.function_ends.contains_key(&entry_point.function) {
                return Err(malformed!("kernel `{}` has no function", entry_point.name));
            }
        }
        let decorations = index.decorations.values().map(SmallVec::len);
        let groups = index.decoration_groups.values().map(SmallVec::len);
        if decorations
            .chain(groups)
            .any(|count| count > MAX_DECORATIONS)
        {
            return Err(unsupported!(
                "an id with over {MAX_DECORATIONS} decorations"
            ));
        }
        index.words = words;
        Ok(index)
    }

    fn define(&mut self, id: Id, position: Position) -> Result<()> {
        match self.definitions.insert(id, position) {
            None => Ok(()),
            Some(_) => Err(malformed!("%{id} is defined twice")),
        }
    }

    /// The translator gives C's inline definitions as imports that have a body.
    fn note_body(&mut self, function: Id) {
        if let Some(linkage) = self.linkages.get_mut(&function)
            && linkage.kind == LinkageKind::Import
        {
            linkage.kind = LinkageKind::Repeatable;
        }
    }

    /// Records an instruction that lies outside every function.
    fn note(&mut self, instruction: Instruction, position: Position) -> Result<()> {
        let op = instruction.op;
        match op {
            Op::EntryPoint => {
                if instruction.word(0)? != ExecutionModel::Kernel as u32 {
                    return Err(unsupported!("an entry point that is not a kernel"));
                }
                self.entry_points.push(EntryPoint {
                    name: instruction.string(2)?.0,
                    function: instruction.word(1)?,
                });
            }
            Op::ExecutionMode | Op::ExecutionModeId => {
                let modes = self.execution_modes.entry(instruction.word(0)?);
                modes.or_default().push(position);
            }
            Op::Name => {
                self.names.insert(instruction.word(0)?, position);
            }
            Op::Decorate | Op::DecorateId => self.note_decoration(instruction, position)?,
            Op::GroupDecorate => {
                for &target in instruction.rest(1) {
                    let groups = self.decoration_groups.entry(target).or_default();
                    groups.push(instruction.word(0)?);
                }
            }
            Op::String => {
                let (text, _) = instruction.string(1)?;
                if let Some((topic, rest)) = text.split_once('.')
                    && topic.starts_with("kernel_")
                    && let Some((kernel, note)) = rest.split_once('.')
                {
                    self.argument_notes
                        .insert(format!("{topic}.{kernel}"), note.into());
                }
            }
            Op::TypeForwardPointer => {}
            Op::ExtInstImport => self.define(instruction.word(0)?, position)?,
            Op::Variable | Op::Undef => self.define(instruction.word(1)?, position)?,
            _ if op.is_type() => self.define(instruction.word(0)?, position)?,
            _ if op.is_constant() => self.define(instruction.word(1)?, position)?,
            _ => {}
        }
        Ok(())
    }

    fn note_decoration(&mut self, instruction: Instruction, position: Position) -> Result<()> {
        let target = instruction.word(0)?;
        match Decoration::from_u32(instruction.word(1)?) {
            Some(Decoration::LinkageAttributes) => {
                let (name, next) = instruction.string(2)?;
                // The translator marks its own helpers with a private linkage type.
                let kind = match LinkageType::from_u32(instruction.word(next)?) {
                    Some(LinkageType::Import) => LinkageKind::Import,
                    Some(LinkageType::Export) => LinkageKind::Export,
                    Some(_) => LinkageKind::Repeatable,
                    None => return Ok(()),
                };
                if kind != LinkageKind::Import {
                    self.exports.insert(name.clone(), target);
                }
                self.linkages.insert(target, Linkage { name, kind });
            }
            Some(Decoration::SpecId) => {
                self.specializations.insert(instruction.word(2)?, target);
                self.decorations.entry(target).or_default().push(position);
            }
            _ => self.decorations.entry(target).or_default().push(position),
        }
        Ok(())
    }

    fn at(&self, position: Position) -> Instruction<'_> {
        Instruction::decode(&self.words[position..]).expect("indexing decoded this instruction")
    }

    pub fn definition(&self, id: Id) -> Result<Instruction<'_>> {
        match self.definitions.get(&id) {
            Some(&position) => Ok(self.at(position)),
            None => Err(malformed!("%{id} is used where it is not defined")),
        }
    }

    /// A function's words, from OpFunction up to OpFunctionEnd.
    pub fn function_words(&self, id: Id) -> Result<&[u32]> {
        match (self.definitions.get(&id), self.function_ends.get(&id)) {
            (Some(&start), Some(&end)) => Ok(&self.words[start..end]),
            _ => Err(malformed!("%{id} is not a function")),
        }
    }

    pub fn name(&self, id: Id) -> Option<String> {
        let (name, _) = self.at(*self.names.get(&id)?).string(1).ok()?;
        Some(name)
    }

    pub fn linkage(&self, id: Id) -> Option<&Linkage> {
        self.linkages.get(&id)
    }

    /// The operands of each decoration of this kind on `id`.
    pub fn decorations(&self, id: Id, kind: Decoration) -> impl Iterator<Item = &[u32]> {
        let groups = self.decoration_groups.get(&id).into_iter().flatten();
        (std::iter::once(id).chain(groups.copied()))
            .filter_map(|target| self.decorations.get(&target))
            .flatten()
            .map(|&position| self.at(position))
            .filter(move |decoration| decoration.optional(1) == Some(kind as u32))
            .map(|decoration| decoration.rest(2))
    }

    pub fn is_decorated(&self, id: Id, kind: Decoration) -> bool {
        self.decorations(id, kind).next().is_some()
    }

    /// The first operand of a decoration.
    pub fn decoration(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.decorations(id, kind).next()?.first().copied()
    }

    pub fn execution_modes(&self, function: Id) -> impl Iterator<Item = Instruction<'_>> {
        let positions = self.execution_modes.get(&function).into_iter().flatten();
        positions.map(|&position| self.at(position))
    }
}

/// The module's words in the host's byte order, with the header checked.
fn words_of(bytes: &[u8]) -> Result<Vec<u32>> {
    let (chunks, remainder) = bytes.as_chunks();
    if !remainder.is_empty() || chunks.len() < HEADER_WORDS {
        return Err(malformed!("{} bytes are not a whole module", bytes.len()));
    }
    let mut words: Vec<u32> = chunks.iter().copied().map(u32::from_le_bytes).collect();
    if words[0].swap_bytes() == spirv::MAGIC_NUMBER {
        words.iter_mut().for_each(|word| *word = word.swap_bytes());
    }
    if words[0] != spirv::MAGIC_NUMBER {
        return Err(malformed!("the magic number is missing"));
    }
    let (major, minor) = (words[1] >> 16, words[1] >> 8 & 0xff);
    if major != 1 || minor > NEWEST_MINOR_VERSION {
        return Err(unsupported!("SPIR-V {major}.{minor}"));
    }
    Ok(words)
}

fn check_memory_model(instruction: Instruction) -> Result<()> {
    let addressing = instruction.enumerant(0, AddressingModel::from_u32)?;
    if addressing != AddressingModel::Physical64 {
        return Err(unsupported!("the addressing model {addressing:?}"));
    }
    match instruction.enumerant(1, MemoryModel::from_u32)? {
        MemoryModel::OpenCL => Ok(()),
        other => Err(unsupported!("the memory model {other:?}")),
    }
}
