//! Has an inner loop count in a local array, which is copied from the iteration's own bins and back. A
//! crew keeps that in workgroup memory.

use super::span::Span;
use crate::analyse::OwnBins;
use crate::ir::*;

pub(crate) fn keep_own_bins(nest: &Nest, bins: &OwnBins) -> Nest {
    checked("own bins", Keep { nest, bins, local: None }.rewrite(nest.clone()))
}

struct Keep<'a> {
    nest: &'a Nest,
    bins: &'a OwnBins,
    /// Inside the loop, the array and the byte that its first element stands for.
    local: Option<(Var, Value)>,
}

impl Keep<'_> {
    /// The byte at which the current iteration's bins start.
    fn base(&self, b: &mut Builder, names: &Renames) -> Value {
        let OwnBins { buffer, first, strides, .. } = self.bins;
        let mut base = b.int(Scalar::Usize, *first);
        if self.nest.start_of(*buffer).is_some() {
            let start = b.param(Param::Start(*buffer), Scalar::Usize);
            base = b.op(Op::Add, &[start, base]);
        }
        strides.iter().fold(base, |base, (axis, stride)| {
            let ordinal = Span::of(b, self.nest, *axis).ordinal(b, names);
            let passed = b.op_by(Op::Mul, ordinal, stride.abs());
            b.op(if *stride < 0 { Op::Sub } else { Op::Add }, &[base, passed])
        })
    }

    /// Copies the bins into the `array`, or back.
    fn exchange(&self, b: &mut Builder, (array, base): (Var, Value), is_back: bool) {
        let OwnBins { buffer, ty, len, .. } = *self.bins;
        let len = b.int(Scalar::Usize, len as i128);
        b.count_to(len, |b, number| {
            let offset = b.op_by(Op::Mul, number, ty.bytes());
            let address = b.op(Op::Add, &[base, offset]);
            let bin = b.access(Space::Buffer(buffer), address, ty.bytes().into());
            let element = b.access(Space::Var(array), number, 1);
            let (from, to) = if is_back { (element, bin) } else { (bin, element) };
            let value = b.define(Def::Load(from), ty);
            b.store(to, value);
        });
    }
}

impl Rewrite for Keep<'_> {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        if !matches!(stmt, Stmt::For(each) if each.index == self.bins.index) {
            return self.copy(b, names, stmt);
        }
        let array = b.new_var("bins".into(), self.bins.ty, self.bins.len);
        b.push(Stmt::Declare(array));
        let local = (array, self.base(b, names));
        self.exchange(b, local, false);
        Keep { local: Some(local), ..*self }.copy(b, names, stmt);
        self.exchange(b, local, true);
    }

    fn redirect(&mut self, b: &mut Builder, access: Access) -> Access {
        let is_bin = access.space == Space::Buffer(self.bins.buffer);
        let Some((array, base)) = self.local.filter(|_| is_bin) else { return access };
        let address = b.cast(access.address, Scalar::Usize);
        let byte = b.op_by(Op::Add, address, access.offset);
        let within = b.op(Op::Sub, &[byte, base]);
        let number = b.op_by(Op::Div, within, self.bins.ty.bytes());
        Access { valid: access.valid, ..b.access(Space::Var(array), number, 1) }
    }
}
