//! The arguments of `#[gpu(…)]`.

use crate::ir::FloatMode;
use crate::syntax::Errors;
use crate::syntax::scope::Path;

#[derive(Default)]
pub(super) struct Options {
    pub floats: FloatMode,
    /// The condition under which the loop goes to the device.
    pub when: Option<syn::Expr>,
    /// The places whose elements, the user vouches, no two iterations share.
    pub unique: Vec<Path>,
    /// Whether each iteration is a workgroup's.
    pub has_workgroups: bool,
    /// Whether some could not be read. They might have allowed what looks like a race.
    pub is_incomplete: bool,
}

impl Options {
    /// Takes `#[gpu]` off an expression's attributes, if it is among them.
    pub fn take(attributes: &mut Vec<syn::Attribute>, errors: &mut Errors) -> Option<Options> {
        let own: Vec<syn::Attribute> =
            attributes.extract_if(.., |attribute| is_gpu(attribute)).collect();
        let mut options = Options::default();
        for attribute in
            own.iter().filter(|attribute| !matches!(attribute.meta, syn::Meta::Path(_)))
        {
            if let Err(error) = attribute.parse_nested_meta(|option| options.read(option)) {
                options.is_incomplete = true;
                let help = "the options are `when = condition`, `unsafe(unique(name))`, `workgroups`, and one of `exact` and `fast_math`";
                errors.0.push(syn::Error::new(error.span(), format!("{error}\nhelp: {help}")));
            }
        }
        (!own.is_empty()).then_some(options)
    }

    fn read(&mut self, option: syn::meta::ParseNestedMeta) -> syn::Result<()> {
        let name = option.path.get_ident().map(ToString::to_string).unwrap_or_default();
        match (name.as_str(), self.floats) {
            ("exact", FloatMode::Faithful) => self.floats = FloatMode::Exact,
            ("fast_math", FloatMode::Faithful) => self.floats = FloatMode::Fast,
            ("when", _) if !option.input.peek(syn::Token![=]) => {
                return Err(option.error("`when` needs a condition"));
            }
            ("when", _) if self.when.is_none() => self.when = Some(option.value()?.parse()?),
            ("workgroups", _) => self.has_workgroups = true,
            ("threads", _) => {
                return Err(
                    option.error("`threads` goes on a loop inside a `#[gpu(workgroups)]` loop")
                );
            }
            ("unsafe", _) => option.parse_nested_meta(|inner| self.read_unique(inner))?,
            ("unique", _) => {
                return Err(option.error(
                    "`unique` is a promise that Emu cannot check, so it goes in `unsafe(…)`",
                ));
            }
            ("exact" | "fast_math" | "when", _) => {
                return Err(option.error("this repeats or contradicts another option"));
            }
            _ => return Err(option.error("`#[gpu]` has no such option")),
        }
        Ok(())
    }

    fn read_unique(&mut self, option: syn::meta::ParseNestedMeta) -> syn::Result<()> {
        if !option.path.is_ident("unique") {
            return Err(option.error("`unsafe(…)` has no such option"));
        }
        let places;
        syn::parenthesized!(places in option.input);
        for place in
            places.parse_terminated(<syn::Expr as syn::parse::Parse>::parse, syn::Token![,])?
        {
            let path = Path::of(&place)
                .ok_or_else(|| syn::Error::new_spanned(place, "this is not the name of a slice"));
            self.unique.push(path?);
        }
        Ok(())
    }
}

pub(in crate::syntax) fn is_gpu(attribute: &syn::Attribute) -> bool {
    let names: Vec<String> =
        attribute.path().segments.iter().map(|segment| segment.ident.to_string()).collect();
    names == ["gpu"] || names == ["emu", "gpu"]
}
