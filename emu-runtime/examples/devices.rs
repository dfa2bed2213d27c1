//! Prints the device that `EMU_DEVICE` chooses, then all that there are. `cargo xtask test` asks
//! it whether a device exists.

use emu_runtime::Device;

fn main() {
    println!("default: {}", Device::default().name());
    for device in Device::all() {
        println!("found: {}", device.name());
    }
}
