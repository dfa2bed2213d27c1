//! Writes a WebAssembly module and its JavaScript glue into a directory.

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, module, directory] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: emu-bindgen <module> <directory>".into());
    };
    let mut bindgen = Bindgen::new();
    bindgen.input_path(module).web(true)?.omit_default_module_path(false).demangle(false);
    Ok(bindgen.generate(directory)?)
}
