//! Loops, whose counters no statement writes.

use super::Generator;
use super::scope::Index;

const HINTS: &[&str] = &[
    "",
    "",
    "",
    "",
    "#pragma unroll\n",
    "#pragma unroll 1\n",
    "#pragma unroll 2\n",
];

impl Generator {
    /// Gives a new counter's name, and a body in which it is below `limit`.
    fn with_counter<T>(&mut self, limit: u32, body: impl FnOnce(&mut Self) -> T) -> (String, T) {
        let text = self.new_name("i");
        let ty = self.pick(&["int", "int", "int", "uint", "long", "size_t", "uchar"]);
        self.scope.declarations += &format!("{ty} {text};\n");
        self.scope.counters.push(Index { text, limit });
        let body = body(self);
        (self.scope.counters.pop().expect("pushed above").text, body)
    }

    pub(super) fn counted_loop(&mut self, depth: u32) -> String {
        let limit = match self.scope.counters.is_empty() {
            true => self.pick(&[4, 8, 8, 16]),
            false => 4,
        };
        // A bound that is read in each iteration may change, but stays within the limit.
        let bound = self.index(limit + 1, 1);
        let (start, step, hint) = (self.rng.u32(..2), self.pick(&[1, 1, 2]), self.pick(HINTS));
        let (i, body) = self.with_counter(limit, |g| g.block(depth));
        match self.rng.u32(..8) {
            0 | 1 => format!("{i} = {start};\n{hint}do {body}while (({i} += {step}) < {bound});\n"),
            2 => format!("{i} = {bound};\n{hint}while ({i}-- > 0) {body}"),
            _ => format!("{hint}for ({i} = {start}; {i} < {bound}; {i} += {step}) {body}"),
        }
    }

    /// A short body under a bound that stays, as in the inner loops of real kernels.
    pub(super) fn plain_loop(&mut self) -> String {
        let limit = if self.scope.counters.is_empty() {
            24
        } else {
            8
        };
        let fixed = self
            .rng
            .choice(&self.scope.fixed_indices)
            .filter(|each| each.limit <= 64)
            .cloned();
        let Index { text: bound, limit } = fixed.unwrap_or(Index {
            text: limit.to_string(),
            limit,
        });
        let (sum, hint) = (self.target(), self.pick(HINTS));
        let (place, operator) = (self.place(&sum, 0), self.accumulation(sum.ty.kind));
        let (i, body) = self.with_counter(limit, |g| {
            let long =
                g.variable(|each| each.length >= Some(limit) && each.ty.lanes == sum.ty.lanes);
            let term = match long {
                Some(array) => {
                    let element = format!(
                        "{}[{}]",
                        array.name,
                        g.linear_index(array.length.unwrap_or(1))
                    );
                    g.converted(element, array.ty, sum.ty)
                }
                None => g.expression(sum.ty, 1),
            };
            let more = g.one_in(3).then(|| g.assignment());
            format!(
                "{{\n{place} {operator} {term};\n{}}}\n",
                more.unwrap_or_default()
            )
        });
        format!("{hint}for ({i} = 0; {i} < {bound}; {i}++) {body}")
    }

    pub(super) fn loop_with_two_entries(&mut self) -> String {
        let (condition, middle) = (self.condition(1), self.new_name("middle"));
        let (i, [first, second]) = self.with_counter(3, |g| [g.block(0), g.block(0)]);
        format!(
            "{i} = 0;\nif {condition} goto {middle};\ndo {{\n{first}{middle}: {second}}} while (++{i} < 3);\n"
        )
    }
}
