//! Accepting connections and running them.
//!
//! The service blocks. On the shared runtime, each request therefore hands the runtime's work to another
//! thread, and the next one starts on a cold core: a tenth of a search. So the first connections get a thread
//! each, on which blocking holds up nobody else, and only those beyond share the runtime.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio::sync::{Notify, Semaphore, watch};

/// Bounds the threads and files that idle connections can hold.
const OWN_THREADS: usize = 32;

pub async fn serve(mut listener: TcpListener, router: Router, shutdown: impl Future<Output = ()>) {
    let (stop, threads) = (watch::Sender::new(()), Arc::new(Semaphore::new(OWN_THREADS)));
    let mut shutdown = pin!(shutdown);
    loop {
        let (stream, _) = tokio::select! {
            // Unlike the listener's own method, this waits out a lack of file descriptors.
            accepted = Listener::accept(&mut listener) => accepted,
            () = &mut shutdown => break,
        };
        _ = stream.set_nodelay(true);
        let connection = Connection { router: router.clone(), stop: stop.subscribe() };
        let Ok(permit) = threads.clone().try_acquire_owned() else {
            tokio::spawn(connection.run(stream));
            continue;
        };
        let shared = Handle::current();
        report(std::thread::Builder::new().name("connection".into()).spawn(move || {
            report(connection.run_on_this_thread(stream, &shared));
            drop(permit);
        }));
    }
    drop(listener);
    stop.send_replace(());
    stop.closed().await;
}

fn report<T>(outcome: io::Result<T>) {
    if let Err(error) = outcome {
        tracing::warn!(%error, "a connection could not be served");
    }
}

struct Connection {
    router: Router,
    /// Says when to stop, and while it lives, that this connection has not.
    stop: watch::Receiver<()>,
}

impl Connection {
    async fn run(mut self, stream: TcpStream) {
        let service = TowerToHyperService::new(self.router);
        let mut http = pin!(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        // An error here is a client that left, or that does not speak HTTP.
        tokio::select! {
            _ = &mut http => return,
            _ = self.stop.changed() => http.as_mut().graceful_shutdown(),
        }
        _ = http.await;
    }

    /// A runtime of its own watches the socket, and does nothing else. Handlers run outside it, where they
    /// may block, and their tasks and timers go to the shared one.
    fn run_on_this_thread(self, stream: TcpStream, shared: &Handle) -> io::Result<()> {
        let watcher = Builder::new_current_thread().enable_io().max_io_events_per_tick(4).build()?;
        let stream = watcher.block_on(async { TcpStream::from_std(stream.into_std()?) })?;
        let _shared = shared.enter();
        let (mut running, woken) = (pin!(self.run(stream)), Arc::new(Woken(Notify::new())));
        let waker = Waker::from(woken.clone());
        while running.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
            watcher.block_on(woken.0.notified());
        }
        Ok(())
    }
}

struct Woken(Notify);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn blocked_requests_hold_up_no_others_and_end_before_the_server_does() {
        const CLIENTS: usize = OWN_THREADS + 8;
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let (barrier, shutdown) = (Arc::new(Barrier::new(CLIENTS + 1)), Arc::new(Notify::new()));
        let inside = barrier.clone();
        let router = Router::new().fallback(async move || {
            tokio::task::block_in_place(|| [inside.wait(), inside.wait()]);
            tokio::spawn(async { "done" }).await.unwrap()
        });
        let signal = shutdown.clone().notified_owned();
        let server = runtime.spawn(serve(listener, router, signal));

        let connect = || std::net::TcpStream::connect(address);
        let _idle = connect().unwrap();
        let mut clients: Vec<_> = (0..CLIENTS).map(|_| connect().unwrap()).collect();
        clients.iter_mut().for_each(|client| client.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap());
        barrier.wait();
        shutdown.notify_one();
        while connect().is_ok() {}
        assert!(!server.is_finished());
        barrier.wait();
        runtime.block_on(server).unwrap();
        drop(runtime);
        for mut client in clients {
            let mut answer = String::new();
            client.read_to_string(&mut answer).unwrap();
            assert!(answer.ends_with("done"), "{answer}");
        }
    }
}
