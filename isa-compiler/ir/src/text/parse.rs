//! From the text form to a module.

use std::collections::HashMap;

use super::mnemonics::{FLAGS, parse_mnemonic, parse_type};
use crate::*;

type Parsed<T> = Result<T, String>;

/// Reads the text form. Values and blocks may have any names. The result is not verified.
pub fn parse(text: &str) -> Result<Module, Error> {
    let mut module = Module::default();
    let mut lines = text
        .lines()
        .zip(1..)
        .map(|(text, number)| Line::new(text, number))
        .filter(|line| !line.words.is_empty());
    while let Some(mut line) = lines.next() {
        if matches!(line.words[0], "kernel" | "function") {
            let body: Vec<_> = lines
                .by_ref()
                .take_while(|line| line.words != ["}"])
                .collect();
            module.functions.push(function(line, body)?);
        } else {
            line.read(|line| module_item(&mut module, line))?;
        }
    }
    Ok(module)
}

fn module_item(module: &mut Module, line: &mut Line) -> Parsed<()> {
    match line.word()? {
        "local" => module.locals.push(line.variable()?),
        "relocation" => module.data.relocations.push(line.number()?),
        "data" => {
            while let Ok(word) = line.word() {
                module
                    .data
                    .bytes
                    .push(u8::from_str_radix(word, 16).map_err(|error| error.to_string())?);
            }
        }
        word => return Err(format!("unexpected `{word}`")),
    }
    Ok(())
}

fn function<'t>(mut head: Line<'t>, mut body: Vec<Line<'t>>) -> Result<Function, Error> {
    let mut parser = Parser {
        f: Function::new("", &[], &[]),
        block: None,
        blocks: HashMap::new(),
        values: HashMap::new(),
    };
    head.read(|line| {
        parser.f.kernel = (line.word()? == "kernel").then(KernelInfo::default);
        parser.f.name = line.word()?.into();
        while !line.eat("{") {
            parser.f.results.push(line.ty()?);
        }
        Ok(())
    })?;
    // Names may be used before their lines, so operands wait for a second reading.
    let mut waiting = Vec::new();
    for line in &mut body {
        let place = parser.define(line).map_err(|message| line.error(message))?;
        waiting.push(place);
    }
    for (line, place) in body.iter_mut().zip(waiting) {
        line.read(|line| parser.complete(line, place))?;
    }
    Ok(parser.f)
}

enum Waiting {
    Nothing,
    Inst(InstId),
    Terminator(BlockId),
}

struct Parser<'t> {
    f: Function,
    block: Option<BlockId>,
    blocks: HashMap<&'t str, BlockId>,
    values: HashMap<&'t str, Value>,
}

impl<'t> Parser<'t> {
    fn define(&mut self, line: &mut Line<'t>) -> Parsed<Waiting> {
        let first = line.words[0];
        if matches!(
            first,
            "jump" | "branch" | "switch" | "return" | "unreachable"
        ) {
            return Ok(Waiting::Terminator(self.block.ok_or("expected a label")?));
        }
        let has_results = line.words.contains(&"=");
        if !has_results && matches!(line.words.get(1), Some(&"(" | &":")) {
            self.label(line)?;
            return Ok(Waiting::Nothing);
        }
        let Some(block) = self.block else {
            self.declaration(line)?;
            return Ok(Waiting::Nothing);
        };
        let (names, types) = if has_results {
            line.definitions("=")?
        } else {
            Default::default()
        };
        let name = line.word()?;
        let op = parse_mnemonic(name).ok_or(format!("unknown operation `{name}`"))?;
        let id = self.f.add_inst(op, Flags::empty(), &[], &types);
        self.f[block].insts.push(id);
        for (name, value) in names.into_iter().zip(self.f[id].results.clone()) {
            self.name(name, value)?;
        }
        Ok(Waiting::Inst(id))
    }

    fn name(&mut self, name: &'t str, value: Value) -> Parsed<()> {
        self.values
            .insert(name, value)
            .map_or(Ok(()), |_| Err(format!("`{name}` is defined twice")))
    }

    fn declaration(&mut self, line: &mut Line) -> Parsed<()> {
        match (line.word()?, &mut self.f.kernel) {
            ("slot", _) => self.f.slots.push(line.variable()?),
            ("group", Some(kernel)) => {
                kernel.required_group_size = Some([line.number()?, line.number()?, line.number()?])
            }
            ("partial", Some(kernel)) => kernel.has_partial_groups = true,
            ("arg", Some(kernel)) => {
                let Variable {
                    size: offset,
                    align,
                } = line.variable()?;
                kernel.pointer_args.push(PointerArg {
                    offset,
                    align,
                    restrict: line.eat("restrict"),
                });
            }
            (word, _) => return Err(format!("unexpected `{word}`")),
        }
        Ok(())
    }

    fn label(&mut self, line: &mut Line<'t>) -> Parsed<()> {
        let block = if self.block.is_some() {
            self.f.add_block()
        } else {
            Function::ENTRY
        };
        self.block = Some(block);
        self.blocks.insert(line.word()?, block);
        if line.eat("(") {
            let (names, types) = line.definitions(")")?;
            for (name, ty) in names.into_iter().zip(types) {
                let param = self.f.add_param(block, ty);
                self.name(name, param)?;
            }
        }
        line.expect(":")?;
        if line.eat("unroll") {
            self.f[block].unroll = match () {
                () if line.eat("never") => Unroll::Never,
                () if line.eat("full") => Unroll::Full,
                () => Unroll::Count(line.number()?),
            };
        }
        Ok(())
    }

    fn complete(&mut self, line: &mut Line, waiting: Waiting) -> Parsed<()> {
        match waiting {
            Waiting::Nothing => {}
            Waiting::Terminator(block) => self.f[block].terminator = self.terminator(line)?,
            Waiting::Inst(id) => {
                while !line.is_done() {
                    if let Some((flag, _)) = FLAGS.iter().find(|(_, name)| line.eat(name)) {
                        self.f[id].flags |= *flag;
                    } else {
                        let arg = self.value(line)?;
                        self.f[id].args.push(arg);
                    }
                }
            }
        }
        Ok(())
    }

    fn terminator(&mut self, line: &mut Line) -> Parsed<Terminator> {
        Ok(match line.word()? {
            "jump" => Terminator::Jump(self.edge(line)?),
            "branch" => Terminator::Branch(self.value(line)?, [self.edge(line)?, self.edge(line)?]),
            "switch" => {
                let value = self.value(line)?;
                line.expect("(")?;
                let mut cases = Vec::new();
                while !line.eat(")") {
                    cases.push(line.number()?);
                }
                let edges = (0..=cases.len())
                    .map(|_| self.edge(line))
                    .collect::<Parsed<_>>()?;
                Terminator::Switch(value, cases, edges)
            }
            "return" => Terminator::Return(
                (0..self.f.results.len())
                    .map(|_| self.value(line))
                    .collect::<Parsed<_>>()?,
            ),
            _ => Terminator::Unreachable,
        })
    }

    fn edge(&mut self, line: &mut Line) -> Parsed<Edge> {
        let name = line.word()?;
        let mut edge = Edge::from(
            *self
                .blocks
                .get(name)
                .ok_or(format!("no block is called `{name}`"))?,
        );
        if line.eat("(") {
            while !line.eat(")") {
                edge.args.push(self.value(line)?);
            }
        }
        Ok(edge)
    }

    fn value(&mut self, line: &mut Line) -> Parsed<Value> {
        let word = line.word()?;
        if !line.eat(":") {
            return self
                .values
                .get(word)
                .copied()
                .ok_or(format!("no value is called `{word}`"));
        }
        let ty = line.ty()?;
        let bits = match word.strip_prefix("0x") {
            _ if word == "undef" => return Ok(self.f.undef(ty)),
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None if ty.is_float() => word.parse().ok().map(|value| eval::float_bits(ty, value)),
            None => word.parse::<i128>().ok().map(|value| value as u64),
        };
        Ok(self
            .f
            .constant(ty, bits.ok_or(format!("`{word}` is not a constant"))?))
    }
}

/// The words of a line. Commas count as spaces.
struct Line<'t> {
    words: Vec<&'t str>,
    next: usize,
    number: usize,
}

impl<'t> Line<'t> {
    fn new(text: &'t str, number: usize) -> Self {
        let code = text.split(';').next().unwrap_or_default();
        let is_punctuation = |c| "():=".contains(c);
        let pieces = code
            .split([' ', '\t', ','])
            .flat_map(|word| word.split_inclusive(is_punctuation));
        let words = pieces.flat_map(|piece| {
            <[_; 2]>::from(piece.split_at(piece.trim_end_matches(is_punctuation).len()))
        });
        Line {
            words: words.filter(|word| !word.is_empty()).collect(),
            next: 0,
            number,
        }
    }

    fn error(&self, message: String) -> Error {
        Error::Syntax {
            line: self.number,
            message,
        }
    }

    /// Lets `reader` take the rest of the line, and insists that it does.
    fn read(&mut self, reader: impl FnOnce(&mut Self) -> Parsed<()>) -> Result<(), Error> {
        reader(self).map_err(|message| self.error(message))?;
        self.word().map_or(Ok(()), |word| {
            Err(self.error(format!("unexpected `{word}`")))
        })
    }

    fn is_done(&self) -> bool {
        self.next == self.words.len()
    }

    fn word(&mut self) -> Parsed<&'t str> {
        let word = self.words.get(self.next).ok_or("the line ends too early")?;
        self.next += 1;
        Ok(word)
    }

    fn eat(&mut self, word: &str) -> bool {
        let found = self.words.get(self.next) == Some(&word);
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, word: &str) -> Parsed<()> {
        self.eat(word)
            .then_some(())
            .ok_or(format!("expected `{word}`"))
    }

    fn number<T: std::str::FromStr>(&mut self) -> Parsed<T> {
        self.word()?.parse().map_err(|_| "expected a number".into())
    }

    fn ty(&mut self) -> Parsed<Type> {
        parse_type(self.word()?).ok_or("expected a type".into())
    }

    fn variable(&mut self) -> Parsed<Variable> {
        let size = self.number()?;
        self.expect("align")?;
        Ok(Variable {
            size,
            align: self.number()?,
        })
    }

    fn definitions(&mut self, end: &str) -> Parsed<(Vec<&'t str>, Vec<Type>)> {
        let (mut names, mut types) = (Vec::new(), Vec::new());
        while !self.eat(end) {
            names.push(self.word()?);
            self.expect(":")?;
            types.push(self.ty()?);
        }
        Ok((names, types))
    }
}
