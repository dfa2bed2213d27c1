//! Allocation and strings.

use emu::prelude::*;
use std::collections::HashMap;

#[gpu_use]
fn vector_macro(out: &mut [f32]) {
    #[gpu]
    for i in 0..out.len() {
        let row = vec![1.0; 4];
        out[i] = row[i % 4];
    }
}

#[gpu_use]
fn growing_a_local(out: &mut [usize]) {
    #[gpu]
    for i in 0..out.len() {
        let mut stack = Vec::new();
        stack.push(i);
        stack.push(i + 1);
        out[i] = stack.len();
    }
}

#[gpu_use]
fn boxing(out: &mut [usize]) {
    #[gpu]
    for i in 0..out.len() {
        out[i] = *Box::new(i);
    }
}

#[gpu_use]
fn copying_a_row(x: &[f32], out: &mut [f32]) {
    #[gpu]
    for i in 0..out.len() {
        let row = x[4 * i..4 * i + 4].to_vec();
        out[i] = row[0];
    }
}

#[gpu_use]
fn making_strings(out: &mut [usize]) {
    #[gpu]
    for i in 0..out.len() {
        out[i] = i.to_string().len() + format!("{i:x}").len() + String::from("0x").len();
    }
}

#[gpu_use]
fn filling_a_map(keys: &[u32], seen: &mut HashMap<u32, usize>) {
    #[gpu]
    for i in 0..keys.len() {
        seen.insert(keys[i], i);
    }
}

#[gpu_use]
fn extending(x: &[u32], out: &mut Vec<u32>) {
    #[gpu]
    for i in 0..x.len() {
        out.extend([x[i], x[i]]);
    }
}

#[gpu_use]
fn characters(text: &[u8], is_space: &mut [bool]) {
    #[gpu]
    for i in 0..text.len() {
        is_space[i] = text[i] as char == ' ';
    }
}

fn main() {}
