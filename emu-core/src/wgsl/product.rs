//! Products on the matrix units.
//!
//! wgpu's barriers do not make one subgroup's stores visible to another in a module that has
//! cooperative matrices. So the workgroup is one subgroup, and its factors come from other kernels.

use super::*;

pub(super) const ENABLES: &str = "enable f16;\nenable wgpu_cooperative_matrix;\n";

pub(super) fn products(nest: &Nest) -> impl Iterator<Item = &Product> {
    statements(&nest.body)
        .filter_map(|stmt| if let Stmt::Product(own) = stmt { Some(&**own) } else { None })
}

impl Writer<'_> {
    pub(super) fn product(&mut self, product: &Product) {
        match product.step {
            ProductStep::Multiply => self.multiply(product),
            ProductStep::NextStrip => self.next_strip(product),
        }
    }

    fn multiply(&mut self, &Product { factors, starts, strides, slabs, side, .. }: &Product) {
        let (along, matrix) = (0..Product::FRAGMENTS, format!("coop_mat{side}x{side}"));
        let pairs = || along.clone().flat_map(|r| along.clone().map(move |c| (r, c)));
        pairs().for_each(|(r, c)| self.line(format!("var sum{r}{c} = {matrix}<f32, C>();")));
        let slabs = self.value(slabs);
        self.line(format!("for (var slab = 0u; slab < {slabs}; slab++) {{"));
        // The terms of the first's rows are adjacent, and those of the second's columns.
        for (k, (role, load)) in [("A", "coopLoadT"), ("B", "coopLoad")].into_iter().enumerate() {
            let (buffer, start, stride) =
                (self.buffer(factors[k]), self.value(starts[k]), self.value(strides[k]));
            for own in along.clone() {
                let at = format!("{start} + slab * {stride} + {}u", own * side * side);
                self.line(format!(
                    "let factor{role}{own} = {load}<{matrix}<f16, {role}>>(&{buffer}[{at}], {side}u);"
                ));
            }
        }
        for (r, c) in pairs() {
            self.line(format!("sum{r}{c} = coopMultiplyAdd(factorA{r}, factorB{c}, sum{r}{c});"));
        }
        self.line("}");
    }

    /// Matrices cannot be indexed, so each row of them moves up.
    fn next_strip(&mut self, &Product { strip, side, .. }: &Product) {
        let (strip, pitch) = (self.buffer(strip), Product::pitch(side));
        for c in 0..Product::FRAGMENTS {
            self.line(format!("coopStoreT(sum0{c}, &{strip}[{}u], {pitch}u);", c * side));
            (1..Product::FRAGMENTS)
                .for_each(|r| self.line(format!("sum{}{c} = sum{r}{c};", r - 1)));
        }
    }
}
