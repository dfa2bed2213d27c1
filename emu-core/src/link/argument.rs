//! Gives each variable from outside the loops its place.
//!
//! A launch has one argument for each such variable. A container's own argument is empty, and its
//! parts are further arguments, after all the variables. The runtime lists them in the same order.

use super::*;

/// Says which arguments the loops may store to.
pub(super) type MayWrite<'a> = &'a dyn Fn(BufferId) -> bool;

impl Linker {
    /// Makes the places of the `captures`.
    pub(super) fn capture_all(&mut self, captures: &[source::Capture], may_write: MayWrite) {
        let code = self.frame.code.clone();
        let unknown = DataType::owned(Type::Unknown(place::UNKNOWN_BYTES), false);
        let data = |capture: &source::Capture| match code.witness(capture.slot) {
            Some(Witness::Data(data)) => data,
            _ => &unknown,
        };
        for capture in captures {
            let place = self.argument(Variable::of(capture, data(capture)), may_write);
            self.captures.push(place);
        }
        for (number, capture) in captures.iter().enumerate() {
            if data(capture).parts.is_some() {
                self.captures[number] = self.open(Variable::of(capture, data(capture)), may_write);
            }
        }
        for id in 0..captures.len() {
            let next = BufferId::new(self.b.buffers.len());
            if let BufferKind::Pushed { counter, .. } = &mut self.b.buffers[id].kind {
                *counter = next;
                self.b.add_buffer("pushes", BufferKind::Tally);
            }
        }
    }

    /// Adds an argument for each part of `whole`, or for itself if it has none.
    fn open(&mut self, whole: Variable, may_write: MayWrite) -> Place {
        let Variable { name, data, .. } = whole;
        let exclusive = whole.exclusive && data.writable;
        let usage = if whole.usage == Usage::Pushed { Usage::Plain } else { whole.usage };
        let place = match &data.parts {
            None => return self.argument(whole, may_write),
            Some(Parts::Fields(shape, fields)) => {
                let fields = shape.fields.iter().zip(fields).map(|(field, data)| {
                    let name = &format!("{name}.{field}");
                    match data {
                        Ok(data) => self.open(Variable { name, data, exclusive, usage }, may_write),
                        Err(ty) => Place::Absent(
                            format!("it uses `{name}`, and a `{ty}` cannot go to the device")
                                .into(),
                        ),
                    }
                });
                Place::Fields(shape.clone(), fields.collect())
            }
            Some(Parts::Rows(parts)) => {
                let mut roles = [(true, ""), (false, ".spans"), (false, ".layout")].into_iter();
                let parts = parts.each_ref().map(|data| {
                    let (may_change, suffix) = roles.next().expect("each part has one");
                    let (name, exclusive) = (&format!("{name}{suffix}"), exclusive && may_change);
                    self.open(Variable { name, data, exclusive, usage }, may_write)
                });
                self.add_rows(parts)
            }
        };
        if data.reference { Val::Ref(place, exclusive).into() } else { place }
    }

    /// Gives the next argument its place, and notes whether it is passed by value.
    fn argument(&mut self, variable: Variable, may_write: MayWrite) -> Place {
        let (id, Variable { name, data, exclusive, usage }) =
            (BufferId::new(self.b.buffers.len()), variable);
        let written = exclusive && data.writable && data.parts.is_none() && may_write(id);
        let bytes = data.element.layout().size as u64;
        let elements = Elements { bytes };
        let kind = match usage {
            Usage::Unique(spot) if written => {
                BufferKind::Unique(elements, self.uniqueness_site(spot))
            }
            // Its counter comes after all the arguments.
            Usage::Pushed if !self.is_sketch() => {
                BufferKind::Pushed { counter: id, each: None, bytes }
            }
            _ => BufferKind::Argument(elements),
        };
        self.b.buffers.push(Buffer { name: name.to_owned(), written, kind });
        let by_value =
            !data.sequence && !written && data.element.layout().size <= MAX_BYTES_BY_VALUE;
        self.by_value.push(by_value);
        let place = if by_value {
            let field = |at: usize, _| Def::Param(Param::Field(id, at as u32));
            let value = self.assemble(&data.element, 0, &field);
            self.table(value, name)
        } else {
            let address = match data.sequence {
                true => self.b.define(Def::Param(Param::Start(id)), Scalar::Usize),
                false => self.usize(0),
            };
            let first = self.stored(data.element.clone(), Home::Buffer(id), address);
            match data.sequence {
                true => {
                    Place::Slice(first, self.b.define(Def::Param(Param::Len(id)), Scalar::Usize))
                }
                false => Place::Stored(first),
            }
        };
        if data.reference { Val::Ref(place, written).into() } else { place }
    }

    /// Only debug builds check what the user vouches for.
    fn uniqueness_site(&mut self, spot: Spot) -> Option<SiteId> {
        let raise = self.frame.code.unit.as_ref().filter(|unit| unit.debug)?.raise;
        let cause =
            Cause::Message("two iterations use one element of data that is marked `unique`");
        self.sites.push(Site { raise, spot: spot.0, caller: None, cause, shown: Vec::new() });
        Some(SiteId::new(self.sites.len() - 1))
    }
}

/// A captured variable, or a part of one.
#[derive(Clone, Copy)]
struct Variable<'a> {
    name: &'a str,
    data: &'a DataType,
    /// Whether the loops have it under a mutable borrow.
    exclusive: bool,
    usage: Usage,
}

impl<'a> Variable<'a> {
    fn of(capture: &'a source::Capture, data: &'a DataType) -> Variable<'a> {
        Variable { name: &capture.name, data, exclusive: capture.exclusive, usage: capture.usage }
    }
}
