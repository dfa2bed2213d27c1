//! A tokio service that goes on answering while the GPU works, on one thread.
//!
//! It serves lines on a local port. `ping` gets `pong`, and a number gets the start below it whose
//! Collatz sequence is the longest. `main` is its own client: it asks for a search, and pings until
//! the answer comes.

use emu::prelude::*;
use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[gpu_fn]
fn steps(start: u32) -> u32 {
    let (mut n, mut steps) = (u64::from(start), 0);
    while n > 1 {
        n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
        steps += 1;
    }
    steps
}

/// The loop is an await point, so the thread serves others until the device is done.
#[gpu_use]
async fn longest_below(end: u32) -> (u32, u32) {
    let (mut most, mut best) = (0, 1);
    #[gpu]
    for start in 1..end {
        let own = steps(start);
        if own > most {
            (most, best) = (own, start);
        }
    }
    (best, most)
}

async fn serve(connection: TcpStream) -> io::Result<()> {
    let (reader, mut writer) = connection.into_split();
    let mut lines = BufReader::new(reader).lines();
    while let Some(line) = lines.next_line().await? {
        let answer = match line.parse() {
            Ok(end) => {
                let (start, steps) = longest_below(end).await;
                format!("{start} takes {steps} steps\n")
            }
            Err(_) if line == "ping" => "pong\n".to_owned(),
            Err(_) => "send `ping` or a number\n".to_owned(),
        };
        writer.write_all(answer.as_bytes()).await?;
    }
    Ok(())
}

async fn ask(address: SocketAddr, question: String) -> io::Result<String> {
    let mut connection = TcpStream::connect(address).await?;
    connection.write_all((question + "\n").as_bytes()).await?;
    Ok(BufReader::new(connection).lines().next_line().await?.unwrap_or_default())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((connection, _)) = listener.accept().await {
            tokio::spawn(serve(connection));
        }
    });

    let end = std::env::args().nth(1).unwrap_or_else(|| "10000000".to_owned());
    let (started, search) = (Instant::now(), tokio::spawn(ask(address, end)));
    let (mut pings, mut longest_gap) = (0, Duration::ZERO);
    while !search.is_finished() {
        let sent = Instant::now();
        ask(address, "ping".to_owned()).await?;
        tokio::time::sleep(Duration::from_millis(1)).await;
        (pings, longest_gap) = (pings + 1, longest_gap.max(sent.elapsed()));
    }
    println!(
        "{}, after {:.0?} on {}",
        search.await??,
        started.elapsed(),
        emu::Device::default().name()
    );
    println!("{pings} pings were answered meanwhile, at most {longest_gap:.1?} apart");
    Ok(())
}
