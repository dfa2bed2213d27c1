//! Lets heat spread through a plate whose rows are divided between MPI ranks. Each rank keeps its
//! band on its own device, and only the rows at the cuts pass through the hosts.
//!
//! `cargo build --release && mpirun -n 2 target/release/emu-mpi-example plate.pgm`

use emu::Device;
use emu::prelude::*;
use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::ops::Range;
use std::{env, fs, io, mem};

const ROWS: usize = 301;
const COLUMNS: usize = 400;
const STEPS: usize = 200;

/// Temperatures are whole numbers, so that any number of ranks gives the same bits.
const HOT: u32 = u16::MAX as u32;

/// Updates all but the band's outermost rows and columns.
#[gpu_use]
fn relax(now: &GpuVec<u32>, next: &mut GpuVec<u32>) {
    let rows = now.len() / COLUMNS;
    #[gpu]
    for row in 1..rows - 1 {
        for column in 1..COLUMNS - 1 {
            let at = row * COLUMNS + column;
            let around = now[at - COLUMNS] + now[at + COLUMNS] + now[at - 1] + now[at + 1];
            next[at] = (around + 4 * now[at] + 4) / 8;
        }
    }
}

/// Hot squares on a cold plate.
fn initial(rows: Range<usize>) -> Vec<u32> {
    let is_hot = |at: usize| (at / COLUMNS / 47 + at % COLUMNS / 61) % 2 == 1;
    (rows.start * COLUMNS..rows.end * COLUMNS).map(|at| if is_hot(at) { HOT } else { 0 }).collect()
}

/// This rank's share of the inner rows, with a halo row on each side.
fn band_rows(world: &SimpleCommunicator) -> Range<usize> {
    let (rank, ranks) = (world.rank() as usize, world.size() as usize);
    assert!(ranks <= ROWS - 2, "there are more ranks than rows");
    let cut = |rank| rank * (ROWS - 2) / ranks;
    cut(rank)..cut(rank + 1) + 2
}

/// Gives each neighbour the row next to it, and takes the neighbour's as a halo.
fn exchange_halos(world: &SimpleCommunicator, band: &mut GpuVec<u32>) {
    let (rank, last) = (world.rank(), band.len() / COLUMNS - 1);
    let mut sides = [(rank - 1, 1, 0), (rank + 1, last - 1, last)];
    // Neighbours then turn to each other at the same time, and no rank waits for a chain of others.
    if rank % 2 == 0 {
        sides.reverse();
    }
    for (neighbour, edge, halo) in sides {
        if (0..world.size()).contains(&neighbour) {
            let neighbour = world.process_at_rank(neighbour);
            let sent = band.read_range(edge * COLUMNS..(edge + 1) * COLUMNS);
            let mut received = [0; COLUMNS];
            send_receive_into(&sent[..], &neighbour, &mut received[..], &neighbour);
            band.write_range(halo * COLUMNS, &received);
        }
    }
}

/// Deals a machine's devices of the default model to its ranks.
fn own_device(world: &SimpleCommunicator) -> Device {
    let (default, mut devices) = (Device::default(), Device::all());
    devices.retain(|device| device.name() == default.name());
    let place = world.split_shared(world.rank()).rank() as usize;
    devices.swap_remove(place % devices.len())
}

/// This rank's rows after the last step, without the halos.
fn solve(world: &SimpleCommunicator) -> Vec<u32> {
    let mut now = GpuVec::from_slice(&initial(band_rows(world)));
    let (mut next, device) = (now.clone(), own_device(world));
    let ((), stats) = emu::measure(|| {
        for _ in 0..STEPS {
            device.install(|| relax(&now, &mut next));
            mem::swap(&mut now, &mut next);
            exchange_halos(world, &mut now);
        }
    });
    let rows_down = stats.bytes_downloaded as usize / size_of::<[u32; COLUMNS]>();
    println!(
        "rank {} on {}: {STEPS} steps, {} on the host, {rows_down} rows downloaded",
        world.rank(),
        device.name(),
        stats.host_runs,
    );
    assert!(rows_down <= 2 * STEPS, "more than the halos left the device");
    now.read_range(COLUMNS..now.len() - COLUMNS)
}

fn main() -> io::Result<()> {
    let path = env::args().nth(1).unwrap_or("plate.pgm".into());
    // Emu has threads of its own, which never call MPI.
    let (universe, _) =
        mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts only here");
    let world = universe.world();
    let mut plate = solve(&world);
    if world.rank() > 0 {
        world.process_at_rank(0).send(&plate[..]);
        return Ok(());
    }
    for rank in 1..world.size() {
        plate.extend(world.process_at_rank(rank).receive_vec::<u32>().0);
    }
    let mut image = format!("P5 {COLUMNS} {} {HOT}\n", ROWS - 2).into_bytes();
    image.extend(plate.iter().flat_map(|&heat| (heat as u16).to_be_bytes()));
    fs::write(path, image)
}
