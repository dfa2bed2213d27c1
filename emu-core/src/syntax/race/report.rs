//! Puts a conflict in the user's terms, with its rewrite.

use super::*;

impl Checker<'_> {
    pub(super) fn mixed(&self, errors: &mut Errors, id: BufferId, plain: Access, atomic: Access) {
        let name = &self.sketch.nest.buffers[id.index()].name;
        errors.add(
            self.at(id, (plain, true)),
            format!(
                "this overwrites a part of `{name}`, which other iterations may be using as atomics"
            ),
            "write `.store(value, Relaxed)`, or do this in a loop of its own",
        );
        errors.also(self.at(id, (atomic, true)), format!("they use `{name}` here"));
    }

    pub(super) fn spot(&self, (access, stores): (Access, bool)) -> Option<Spot> {
        let spots = &self.sketch.spots;
        let all = spots.get(&(access, stores)).or(spots.get(&(access, !stores)))?;
        all.iter().find(|own| own.0 > self.outer.index.index()).or(all.first()).map(|own| own.1)
    }

    /// Tokens that stand where a load or store of a capture does.
    fn at(&self, id: BufferId, access: (Access, bool)) -> TokenStream {
        match self.spot(access) {
            Some(spot) => self.lowered.tokens_at(spot),
            None => self
                .lowered
                .captures
                .get(id.index())
                .map_or(self.keyword.clone(), |own| own.path.to_token_stream()),
        }
    }

    /// The user's name for a capture. The result of a chain has none.
    pub(super) fn name(&self, id: BufferId) -> Option<String> {
        Some(self.sketch.nest.buffers[id.index()].name.clone())
            .filter(|name| !name.starts_with("__emu_"))
    }

    pub(super) fn recurrence(&self, errors: &mut Errors, access: Access) {
        let nest = &self.sketch.nest;
        let name = match access.space {
            Space::Buffer(id) => self.name(id),
            Space::Var(var) => Some(nest.var(var).name.to_string()),
        };
        let [read, write] = [false, true].map(|stores| {
            let all = statements(&self.outer.body).filter_map(|stmt| nest.any_access_of(stmt));
            let mut own = all.filter(|own| own.1 == stores && own.0.space == access.space);
            own.find(|own| own.0.address == access.address)
                .and_then(|own| self.spot((*own.0, stores)))
        });
        let tokens = match (read, access.space) {
            (Some(spot), _) => self.lowered.tokens_at(spot),
            (None, Space::Buffer(id)) => self.at(id, (access, false)),
            (None, Space::Var(_)) => self.keyword.clone(),
        };
        let write = write.filter(|write| name.is_some() && Some(*write) != read);
        let (what, help) = match name {
            None => ("the total".to_owned(), "combine each item with one operation, as in `|total, x| total + x`, or with a `#[gpu_fn(associative)]` function".to_owned()),
            Some(name) => (format!("`{name}`"), format!("compute it from the loop's index, or change it by one operation whose amount and condition do not depend on it, as in `{name} += x`; to keep the least value, write `if x < {name} {{ {name} = x; }}`")),
        };
        errors.add(tokens, format!("each iteration needs the value of {what} that the one before left, so the loop cannot run in parallel"), help);
        if let Some(write) = write {
            errors.also(
                self.lowered.tokens_at(write),
                format!("the iteration before writes {what} here"),
            );
        }
    }

    /// Reports a scan or a push that depends on another scan.
    pub(super) fn steered(
        &self,
        errors: &mut Errors,
        each: &syn::ExprForLoop,
        access: Access,
        scans: &[Space],
    ) {
        let named = match access.space {
            Space::Buffer(id) => self.name(id).map(|name| (id, name)),
            Space::Var(_) => None,
        };
        let Some((id, name)) = named else { return errors.add(&each.expr, IN_ORDER, REORDER) };
        let (what, verb) = match self.is_pushed(id) {
            true => (format!("whether this pushes onto `{name}`"), "push onto"),
            false => (format!("the next value of `{name}`"), "update"),
        };
        let problem = format!(
            "{what} depends on another value that earlier iterations change, so the loop cannot run in parallel"
        );
        let other = scans.iter().filter(|other| **other != access.space).find_map(|other| {
            let Space::Buffer(own) = *other else { return None };
            self.name(own).filter(|_| self.steers(*other, access.space)).zip(Some(*other))
        });
        let help = match other {
            Some((other, space)) if self.steers(access.space, space) => format!(
                "`{name}` and `{other}` need each other; compute them from the loop's index, or keep both in one value that a `#[gpu_fn(associative)]` function updates"
            ),
            Some((other, _)) => format!(
                "use two loops: update `{other}` in the first and store each of its values in a slice; read that slice in the second, and {verb} `{name}` there"
            ),
            None => format!(
                "use two loops: store that other value in a slice in the first, and {verb} `{name}` in the second"
            ),
        };
        errors.add(self.at(id, (access, true)), problem, help);
    }

    /// Whether what an iteration stores to `to`, or whether it does, depends on what `from` holds.
    fn steers(&self, from: Space, to: Space) -> bool {
        let (nest, body) = (&self.sketch.nest, &self.outer.body);
        let loads = statements(body).filter_map(|stmt| match (stmt, nest.access_of(stmt)) {
            (Stmt::Let(value), Some((access, _))) if access.space == from => Some(*value),
            _ => None,
        });
        let tainted = Taint::of(nest, body, loads, Vec::new()).values;
        statements(body).any(|stmt| {
            nest.reads(stmt).iter().any(|value| tainted.contains(value))
                && nest.stored(std::slice::from_ref(stmt)).contains(&to)
        })
    }

    pub(super) fn race(
        &self,
        errors: &mut Errors,
        id: BufferId,
        ranges: &Ranges,
        store: Access,
        other: (Access, bool),
    ) {
        let (name, (follows_index, follows_data)) =
            (&self.sketch.nest.buffers[id.index()].name, ranges.moves(&store, self.outer));
        let store = (store, true);
        let is_elsewhere = |access: &(Access, bool)| self.spot(*access) != self.spot(store);
        let (first, second, problem, help) = if follows_data {
            // Two kinds of update conflict with each other, though either is blamed on itself.
            let stores =
                statements(&self.outer.body).filter_map(|stmt| self.sketch.nest.access_of(stmt));
            let stores = stores.filter(|(access, stores)| *stores && access.space == store.0.space);
            let rival = [other]
                .into_iter()
                .chain(stores.map(|(access, _)| (*access, true)))
                .find(is_elsewhere);
            (
                store,
                rival,
                format!(
                    "this index into `{name}` comes from data or is not linear, so two iterations may use the same element"
                ),
                format!(
                    "in one loop, only assign to `{name}[…]`, or only update it by one operation such as `+=` or `{name}[k] = {name}[k].min(x)`; if the indices never repeat, say so with `#[gpu(unsafe(unique({name})))]`"
                ),
            )
        } else if !follows_index {
            let local = name.replace('.', "_");
            (
                store,
                Some(other).filter(is_elsewhere),
                format!(
                    "this index does not depend on the loop's, so every iteration writes the same elements of `{name}`"
                ),
                format!(
                    "for scratch space, declare an array inside the loop, such as `let mut {local} = [0.0; 4];`; if the iterations are steps in time, move `#[gpu]` to the loop inside"
                ),
            )
        } else if other.1 || !is_elsewhere(&other) {
            (
                other,
                Some(store).filter(|_| is_elsewhere(&other)),
                format!(
                    "this writes an element of `{name}` that another iteration may use too, so the loop cannot run in parallel"
                ),
                format!(
                    "give each iteration its own elements, as `{name}[2 * i]` and `{name}[2 * i + 1]` do, or use two loops"
                ),
            )
        } else {
            (
                other,
                Some(store),
                format!(
                    "this reads an element of `{name}` that another iteration may write, so the loop cannot run in parallel"
                ),
                format!(
                    "write the results to a second slice, or read from a copy made before the loop: `let old = {name}.to_vec();`"
                ),
            )
        };
        errors.add(self.at(id, first), problem, help);
        if let Some(second) = second {
            let verb = if second.1 { "writes" } else { "reads" };
            errors.also(self.at(id, second), format!("the other iteration {verb} `{name}` here"));
        }
    }
}
