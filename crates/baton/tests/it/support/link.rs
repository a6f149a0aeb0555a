//! The network between a replica and Postgres: a proxy that delays each packet, and counts round trips.
//!
//! It runs on threads, since tokio's timers round up to a millisecond. The benchmarks use it too.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use url::Url;

/// The channel's name as a parameter, which marks a `NOTIFY`.
const HINT: &[u8] = b"\0\0\0\x05baton";

pub struct Link {
    pub url: String,
    round_trips: Arc<AtomicUsize>,
}

impl Link {
    pub fn to(database: &str, round_trip: Duration) -> Link {
        let (mut url, listener) = (Url::parse(database).unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let postgres = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(5432));
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        url.query_pairs_mut().append_pair("sslmode", "disable");
        let link = Link { url: url.into(), round_trips: Arc::default() };
        let round_trips = link.round_trips.clone();
        thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                let Ok(server) = TcpStream::connect(&postgres) else { continue };
                let (round_trips, is_answered) = (round_trips.clone(), Arc::new(AtomicBool::new(true)));
                let answered = is_answered.clone();
                forward(&server, &client, round_trip / 2, move |_| answered.store(true, Relaxed));
                forward(&client, &server, round_trip / 2, move |sent| {
                    if is_answered.swap(false, Relaxed) && !sent.windows(HINT.len()).any(|part| part == HINT) {
                        round_trips.fetch_add(1, Relaxed);
                    }
                });
            }
        });
        link
    }

    /// The round trips that begin while `work` runs, apart from hints. A background job's may be among them.
    pub async fn round_trips_in(&self, work: impl Future) -> usize {
        let before = self.round_trips.load(Relaxed);
        work.await;
        self.round_trips.load(Relaxed) - before
    }
}

fn forward(from: &TcpStream, to: &TcpStream, delay: Duration, on_read: impl Fn(&[u8]) + Send + 'static) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    let (wire, arrivals) = mpsc::channel::<(Instant, Vec<u8>)>();
    thread::spawn(move || {
        let mut buffer = vec![0; 256 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            on_read(&buffer[..length]);
            _ = wire.send((Instant::now() + delay, buffer[..length].to_vec()));
        }
    });
    thread::spawn(move || {
        for (due, bytes) in arrivals {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            _ = to.write_all(&bytes);
        }
        _ = to.shutdown(Shutdown::Both);
    });
}
