//! Plain HTTP to very many Pods, each of which is asked every few seconds.
//!
//! hyper's pool keeps a task and two buffers for each idle connection, and a new connection for each call would fill
//! the Node's connection tracking. So only the socket is kept between calls.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use http::Request;
use http::header::HOST;
use http_body_util::Empty;
use hyper::client::conn::http1::handshake;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

use crate::error::CallError;
use crate::http::read_body;

const LONGEST_IDLE: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct PodClient {
    /// Each with the end of its last call.
    idle: Mutex<HashMap<SocketAddr, (TcpStream, Instant)>>,
}

impl PodClient {
    fn idle(&self) -> MutexGuard<'_, HashMap<SocketAddr, (TcpStream, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn get(&self, address: SocketAddr, path: &str, deadline: Duration) -> Result<Bytes, CallError> {
        let is_open = |socket: &TcpStream| {
            socket.try_read(&mut [0]).is_err_and(|own| own.kind() == ErrorKind::WouldBlock)
        };
        let call = async {
            let kept = self.idle().remove(&address).map(|(socket, _)| socket).filter(is_open);
            let mut socket = match kept {
                Some(socket) => socket,
                None => TcpStream::connect(address).await.map_err(|error| CallError::transport(&error))?,
            };
            let answer = exchange(&mut socket, address, path).await;
            // Only after a whole answer can the next call begin.
            if matches!(answer, Ok(_) | Err(CallError::Refused { .. })) {
                self.idle().insert(address, (socket, Instant::now()));
            }
            answer
        };
        timeout(deadline, call).await.map_err(|_| CallError::Timeout(deadline))?
    }

    /// Closes the connections to Pods that are no longer asked.
    pub fn close_idle(&self) {
        self.idle().retain(|_, (_, since)| since.elapsed() < LONGEST_IDLE);
    }
}

async fn exchange(socket: &mut TcpStream, host: SocketAddr, path: &str) -> Result<Bytes, CallError> {
    let failure = |error: hyper::Error| CallError::transport(&error);
    let request = Request::get(path).header(HOST, host.to_string()).body(Empty::<Bytes>::new());
    let request = request.map_err(|error| CallError::transport(&error))?;
    let (mut sender, connection) = handshake(TokioIo::new(socket)).await.map_err(failure)?;
    let answer = async { read_body(sender.send_request(request).await.map_err(failure)?).await };
    // If the connection ends first, the answer tells how.
    let carry = async {
        _ = connection.await;
        std::future::pending().await
    };
    tokio::select! {
        answer = answer => Ok(answer?.into_body()),
        never = carry => never,
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_connection_serves_until_an_answer_is_cut_short_or_the_server_closes_it() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, client) = (listener.local_addr().unwrap(), PodClient::default());
        let connections: [&[&str]; 3] = [
            &[
                "200 OK\r\ncontent-length: 1\r\n\r\na",
                "503 No\r\ncontent-length: 1\r\n\r\nb",
                "200 OK\r\ncontent-length: 9\r\n\r\nc",
            ],
            &["200 OK\r\ncontent-length: 1\r\n\r\nd"],
            &["200 OK\r\ncontent-length: 1\r\n\r\ne"],
        ];
        tokio::spawn(async move {
            for answers in connections {
                let (mut socket, _) = listener.accept().await.unwrap();
                for answer in answers {
                    assert_ne!(socket.read(&mut [0; 1024]).await.unwrap(), 0);
                    socket.write_all(format!("HTTP/1.1 {answer}").as_bytes()).await.unwrap();
                }
            }
        });
        let get = async || client.get(address, "/", Duration::from_secs(30)).await;
        assert_eq!(get().await.unwrap(), "a");
        assert_eq!(get().await.unwrap_err().to_string(), "b (HTTP 503)");
        assert!(matches!(get().await, Err(CallError::Transport(_))));
        assert_eq!(get().await.unwrap(), "d");
        let (closed, since) = client.idle().remove(&address).unwrap();
        assert_eq!(closed.peek(&mut [0]).await.unwrap(), 0);
        client.idle().insert(address, (closed, since));
        assert_eq!(get().await.unwrap(), "e");
    }
}
