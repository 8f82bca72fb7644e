//! Changes to a SPIR-V module that leave it a sequence of whole instructions, so that they reach
//! past the index.

use fastrand::Rng;
use spirv::Op;

const HEADER_WORDS: usize = 5;
const BOUND: usize = 3;
const EDGES: [u32; 16] = [
    0,
    1,
    2,
    3,
    4,
    8,
    16,
    17,
    32,
    64,
    255,
    0xffff,
    1 << 30,
    i32::MAX as u32,
    1 << 31,
    u32::MAX,
];

#[derive(Clone)]
struct Instruction {
    opcode: u32,
    operands: Vec<u32>,
}

pub struct Instructions {
    header: [u32; HEADER_WORDS],
    list: Vec<Instruction>,
}

impl Instructions {
    /// Gives nothing unless there are a header and at least two whole instructions.
    pub fn split(bytes: &[u8]) -> Option<Self> {
        let words = Vec::from_iter(
            bytes
                .chunks_exact(4)
                .map(bytemuck::pod_read_unaligned::<u32>),
        );
        let (&header, mut rest) = words.split_first_chunk()?;
        let mut list = Vec::new();
        while let Some(operands) = rest
            .first()
            .and_then(|&first| rest.get(1..first as usize >> 16))
        {
            list.push(Instruction {
                opcode: rest[0] & 0xffff,
                operands: operands.to_vec(),
            });
            rest = &rest[operands.len() + 1..];
        }
        (list.len() > 1).then_some(Self { header, list })
    }

    pub fn join(self) -> Vec<u8> {
        let mut words = self.header.to_vec();
        for Instruction { opcode, operands } in self.list {
            words.push((operands.len() as u32 + 1) << 16 | opcode & 0xffff);
            words.extend(operands);
        }
        bytemuck::cast_slice(&words).to_vec()
    }

    pub fn edit(&mut self, rng: &mut Rng) {
        let (at, other) = (rng.usize(..self.list.len()), rng.usize(..self.list.len()));
        match rng.u32(..20) {
            0 if self.list.len() > 2 => _ = self.list.remove(at),
            1 => {
                let moved = self.list.remove(at);
                self.list.insert(other, moved);
            }
            2 => self.list.insert(other, self.list[at].clone()),
            3 => _ = self.list[at].operands.pop(),
            4 => {
                let word = self.word_for(at, self.list[at].operands.len(), rng);
                self.list[at].operands.push(word);
            }
            5..8 => self.list[at].opcode = self.opcode_for(at, rng),
            8..11 => self.derive(at, rng),
            11 => self.decorate(rng),
            _ => self.change_operand(at, rng),
        }
    }

    fn change_operand(&mut self, at: usize, rng: &mut Rng) {
        if let Some(index) = rng.choice(0..self.list[at].operands.len()) {
            self.list[at].operands[index] = self.word_for(at, index, rng);
        }
    }

    /// Adds a variant of an instruction under a new id, and has some later users take that.
    fn derive(&mut self, at: usize, rng: &mut Rng) {
        let mut variant = self.list[at].clone();
        let is_type = Op::from_u32(variant.opcode).is_some_and(|op| op.is_type());
        let Some(result) = variant.operands.get_mut(usize::from(!is_type)) else {
            return;
        };
        let (old, new) = (*result, self.header[BOUND]);
        *result = new;
        self.header[BOUND] = new.wrapping_add(1);
        for user in &mut self.list[at + 1..] {
            let uses = user.operands.iter_mut().filter(|word| **word == old);
            uses.filter(|_| rng.bool()).for_each(|word| *word = new);
        }
        if let Some(operand) = rng
            .choice(variant.operands.iter_mut().skip(2))
            .filter(|_| rng.bool())
        {
            *operand = old;
        }
        self.list.insert(at + 1, variant);
        match rng.bool() {
            true => self.list[at + 1].opcode = self.opcode_for(at, rng),
            false => self.change_operand(at + 1, rng),
        }
    }

    fn decorate(&mut self, rng: &mut Rng) {
        let (op, kinds) = [(Op::Decorate, 48), (Op::ExecutionMode, 40)][rng.usize(..5) / 4];
        let mut operands = vec![rng.u32(..=self.header[BOUND]), rng.u32(..kinds)];
        operands.extend((0..rng.u32(..4)).map(|_| literal(rng)));
        let opcode = op as u32;
        self.list.insert(1, Instruction { opcode, operands });
    }

    /// Neighbouring opcodes tend to take the same operands.
    fn opcode_for(&self, at: usize, rng: &mut Rng) -> u32 {
        let old = self.list[at].opcode;
        let candidate = |_| match rng.u32(..8) {
            0..4 => old.wrapping_add_signed(rng.i32(-12..=12)),
            4 => self.list[rng.usize(..self.list.len())].opcode,
            5 => rng.u32(4400..4460),
            _ => rng.u32(..404),
        };
        let known = (0..8)
            .map(candidate)
            .find(|&opcode| Op::from_u32(opcode).is_some());
        known.unwrap_or(old)
    }

    /// A word for operand `index`: most often one that plays the same part elsewhere.
    fn word_for(&self, at: usize, index: usize, rng: &mut Rng) -> u32 {
        let own = &self.list[at];
        let old = own.operands.get(index).copied().unwrap_or(0);
        let start = rng.usize(..self.list.len());
        let mut others = self.list[start..].iter().chain(&self.list[..start]);
        let operand = |other: &Instruction| {
            other
                .operands
                .get(index)
                .copied()
                .filter(|&word| word != old)
        };
        let word = match rng.u32(..12) {
            0..3 => others
                .filter(|other| other.opcode == own.opcode)
                .find_map(operand),
            3 => others.find_map(operand),
            4 | 5 => {
                let near = &self.list[at.saturating_sub(rng.usize(..6))];
                rng.choice(&near.operands).copied()
            }
            6 => Some(rng.u32(..=self.header[BOUND])),
            7 => Some(old.wrapping_add_signed(rng.i32(-3..=3))),
            8 => Some(old ^ 1 << rng.u32(..32)),
            // A character of a name or a printf format.
            9 => Some(old ^ rng.u32(..128) << (8 * rng.u32(..4))),
            _ => None,
        };
        word.unwrap_or_else(|| literal(rng))
    }
}

fn literal(rng: &mut Rng) -> u32 {
    match rng.u32(..5) {
        0 | 1 => EDGES[rng.usize(..EDGES.len())],
        2 => 1 << rng.u32(..32),
        // Most enumerants, and all of OpenCL.std's functions.
        3 => rng.u32(..208),
        _ => rng.u32(..) >> rng.u32(..32),
    }
}
