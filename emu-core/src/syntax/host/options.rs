//! The arguments of `#[gpu(…)]`.

use crate::ir::FloatMode;
use crate::syntax::Errors;

#[derive(Default)]
pub(super) struct Options {
    pub floats: FloatMode,
    /// The condition under which the loop goes to the device.
    pub when: Option<syn::Expr>,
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
                let help = "the options are `when = condition`, and one of `exact` and `fast_math`";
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
            ("when", _) if self.when.is_none() => self.when = Some(option.value()?.parse()?),
            ("exact" | "fast_math" | "when", _) => {
                return Err(option.error("this repeats or contradicts another option"));
            }
            _ => return Err(option.error("`#[gpu]` has no such option")),
        }
        Ok(())
    }
}

pub(super) fn is_gpu(attribute: &syn::Attribute) -> bool {
    let names: Vec<String> =
        attribute.path().segments.iter().map(|segment| segment.ident.to_string()).collect();
    names == ["gpu"] || names == ["emu", "gpu"]
}
