//! The only way out of a sandbox that has `sandbox.network`.
//!
//! Such a sandbox has a network namespace with nothing but a loopback interface. Its supervisor opens listeners there
//! and hands them to fanout, which serves them from outside: one as an HTTP proxy that connects only to the allowed
//! hosts, and one for each port in `sandbox.ports`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexSet;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::host::{Host, Vars};
use crate::model::HostPattern;

/// The proxy's port inside the sandbox. It is just below the ports that `FANOUT_PORT` can name.
pub const PORT: u16 = 19_999;

/// Sockets of services that would look up a name, or download, for a child.
pub const BYPASS_SOCKETS: &[&str] = &[
    "/nix/var/nix/daemon-socket",
    "/run/avahi-daemon",
    "/run/nscd",
    "/run/systemd/resolve",
];

const LONGEST_HEAD: u64 = 64 << 10;
const MOST_RECORDED_HOSTS: usize = 5;
/// For each sandbox. Every connection takes two threads and two descriptors of fanout's.
const MOST_CONNECTIONS: usize = 128;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// What is the same for all sandboxes of a run.
pub struct Network {
    pub allowed: Vec<HostPattern>,
    /// The user's own proxy, if they have one.
    upstream: Option<Url>,
    /// The entries of the user's `NO_PROXY`.
    direct: Vec<String>,
}

/// Serves one sandbox's listeners until it is dropped.
pub struct Proxy {
    listeners: Vec<Arc<TcpListener>>,
    refused: Arc<Mutex<IndexSet<String>>>,
}

/// Why a request was not passed on.
enum Refusal {
    NotAllowed(String),
    BadRequest(&'static str),
    Unreachable(io::Error),
}

struct Request {
    method: String,
    url: Url,
    headers: Vec<(String, Vec<u8>)>,
}

impl Network {
    pub fn new(allowed: &[HostPattern], machine: &Host) -> Self {
        let var = |name: &str| {
            machine
                .var(&name.to_lowercase())
                .or_else(|| machine.var(name))?
                .to_str()
        };
        let upstream = var("HTTPS_PROXY")
            .or_else(|| var("HTTP_PROXY"))
            .and_then(|address| {
                let address = address.strip_prefix("http://").unwrap_or(address);
                if address.contains("://") {
                    return None;
                }
                Url::parse(&format!("http://{address}")).ok()
            });
        let direct = var("NO_PROXY").unwrap_or_default().split(',');
        Self {
            allowed: allowed.to_vec(),
            upstream,
            direct: direct
                .map(|name| name.trim().trim_start_matches(['*', '.']).to_lowercase())
                .collect(),
        }
    }

    /// Points a child's tools at the proxy.
    pub fn add_vars(vars: &mut Vars) {
        let proxy = format!("http://127.0.0.1:{PORT}");
        for (name, value) in [
            ("HTTP_PROXY", &*proxy),
            ("HTTPS_PROXY", &*proxy),
            ("ALL_PROXY", &*proxy),
            ("NO_PROXY", "localhost,127.0.0.1,::1"),
        ] {
            vars.insert(name.into(), value.into());
            vars.insert(name.to_lowercase().into(), value.into());
        }
        vars.insert("NODE_USE_ENV_PROXY".into(), "1".into());
        // npm prefers a proxy in its settings to those variables, and Yarn ignores them.
        for name in [
            "npm_config_proxy",
            "npm_config_https_proxy",
            "YARN_HTTP_PROXY",
            "YARN_HTTPS_PROXY",
        ] {
            vars.insert(name.into(), proxy.clone().into());
        }
    }

    fn upstream_for(&self, host: &str) -> Option<&Url> {
        let covers = |name: &String| {
            host == name || (!name.is_empty() && host.ends_with(&format!(".{name}")))
        };
        if self.direct.iter().any(covers) {
            return None;
        }
        self.upstream.as_ref()
    }

    /// Connects to the server that `request` names, and sends or answers the request's head.
    fn open(&self, request: &Request, mut client: &TcpStream) -> Result<TcpStream, Refusal> {
        let host = request.url.host_str().unwrap_or_default();
        if !self.allowed.iter().any(|pattern| pattern.matches(host)) {
            return Err(Refusal::NotAllowed(host.to_owned()));
        }
        let upstream = self.upstream_for(host);
        let mut addresses = upstream.unwrap_or(&request.url).socket_addrs(|| None)?;
        if upstream.is_none() {
            // A name that resolves to this machine must not open its servers.
            addresses.retain(|address| {
                let ip = address.ip().to_canonical();
                !ip.is_loopback() && !ip.is_unspecified()
            });
        }
        let mut server = connect(&addresses[..])?;
        if request.is_tunnel() && upstream.is_none() {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        } else {
            server.write_all(&request.head(upstream))?;
        }
        Ok(server)
    }
}

impl Proxy {
    /// A listener on [`PORT`] becomes the proxy. Any other is forwarded to the same port on this machine.
    pub fn start(network: &Arc<Network>, listeners: Vec<TcpListener>) -> io::Result<Self> {
        let proxy = Self {
            listeners: listeners.into_iter().map(Arc::new).collect(),
            refused: Arc::default(),
        };
        for listener in &proxy.listeners {
            let port = listener.local_addr()?.port();
            let network = network.clone();
            let refused = proxy.refused.clone();
            accept_all(listener.clone(), move |client| match port {
                PORT => serve(client, &network, &refused),
                _ => relay(
                    client,
                    client,
                    &connect(("localhost", port))?,
                    ForwardLimit::UntilClosed,
                ),
            })?;
        }
        Ok(proxy)
    }

    /// The hosts that were refused since the last call.
    pub fn take_refused(&self) -> Vec<String> {
        self.refused.lock().drain(..).collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        for listener in &self.listeners {
            // This makes `accept` fail, which ends its thread.
            let _ = rustix::net::shutdown(&**listener, rustix::net::Shutdown::Both);
        }
    }
}

fn accept_all(
    listener: Arc<TcpListener>,
    handle: impl Fn(&TcpStream) -> io::Result<()> + Send + Sync + 'static,
) -> io::Result<()> {
    let handle = Arc::new(handle);
    let accept = move || {
        loop {
            match listener.accept() {
                Ok((client, _)) => {
                    let handle = handle.clone();
                    let _ = thread::Builder::new().spawn(move || handle(&client));
                }
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
                // Such as a lack of descriptors, which may pass.
                Err(_) => thread::sleep(Duration::from_millis(50)),
            }
            // Each connection holds one clone of `handle`. Further clients wait in the listener's queue.
            while Arc::strong_count(&handle) > MOST_CONNECTIONS {
                thread::sleep(Duration::from_millis(10));
            }
        }
    };
    thread::Builder::new().spawn(accept).map(drop)
}

fn serve(
    mut client: &TcpStream,
    network: &Network,
    refused: &Mutex<IndexSet<String>>,
) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    let opened = Request::read(&mut reader).and_then(|request| {
        let limit = request.forward_limit()?;
        let server = network.open(&request, client)?;
        Ok((limit, server))
    });
    let (status, reason) = match opened {
        Ok((limit, server)) => return relay(reader, client, &server, limit),
        Err(Refusal::BadRequest(reason)) => ("400 Bad Request", reason.to_owned()),
        Err(Refusal::Unreachable(error)) => ("502 Bad Gateway", error.to_string()),
        Err(Refusal::NotAllowed(host)) => {
            let reason = format!("{host} is not in `sandbox.network`");
            let mut refused = refused.lock();
            if refused.len() < MOST_RECORDED_HOSTS {
                refused.insert(host);
            }
            ("403 Forbidden", reason)
        }
    };
    let body = format!("fanout: {reason}\n");
    let length = body.len();
    write!(
        client,
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
    )?;
    // Closing with the request's body unread would reset the connection, and the client would miss the answer.
    client.shutdown(Shutdown::Write)?;
    io::copy(&mut reader, &mut io::sink()).map(drop)
}

/// How much of what the client sends is passed on.
#[derive(Clone, Copy)]
enum ForwardLimit {
    UntilClosed,
    /// Only this request's body. A second request could name another host to the user's proxy.
    Bytes(u64),
}

/// Copies in both directions, until the server closes the connection or the client is gone.
fn relay(
    from_client: impl Read + Send,
    mut client: &TcpStream,
    mut server: &TcpStream,
    limit: ForwardLimit,
) -> io::Result<()> {
    let _ = (client.set_nodelay(true), server.set_nodelay(true));
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, move || {
            let mut from_client = from_client.take(match limit {
                ForwardLimit::UntilClosed => u64::MAX,
                ForwardLimit::Bytes(length) => length,
            });
            let _ = io::copy(&mut from_client, &mut server);
            let _ = io::copy(&mut from_client.into_inner(), &mut io::sink());
            let _ = server.shutdown(Shutdown::Write);
        })?;
        let copied = io::copy(&mut server, &mut client);
        client.shutdown(Shutdown::Both).and(copied.map(drop))
    })
}

fn connect(addresses: impl ToSocketAddrs) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("it has no address outside this machine");
    for address in addresses.to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

impl Request {
    fn read(client: &mut impl BufRead) -> Result<Self, Refusal> {
        const NOT_A_REQUEST: Refusal =
            Refusal::BadRequest("this is not a request for an HTTP proxy");
        let mut head = Vec::new();
        let mut client = client.take(LONGEST_HEAD);
        while !head.ends_with(b"\r\n\r\n") && client.read_until(b'\n', &mut head)? > 0 {}

        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut parsed = httparse::Request::new(&mut headers);
        if !parsed.parse(&head).is_ok_and(|status| status.is_complete()) {
            return Err(NOT_A_REQUEST);
        }
        let (method, target) = parsed.method.zip(parsed.path).ok_or(NOT_A_REQUEST)?;
        let url = match method {
            "CONNECT" => Url::parse(&format!("http://{target}")),
            _ => Url::parse(target),
        };
        let headers = parsed.headers.iter();
        Ok(Self {
            method: method.to_owned(),
            url: url
                .ok()
                .filter(|url| url.scheme() == "http")
                .ok_or(NOT_A_REQUEST)?,
            headers: headers
                .map(|header| (header.name.to_lowercase(), header.value.to_vec()))
                .collect(),
        })
    }

    fn is_tunnel(&self) -> bool {
        self.method == "CONNECT"
    }

    fn forward_limit(&self) -> Result<ForwardLimit, Refusal> {
        let header = |wanted: &str| self.headers.iter().find(|(name, _)| name == wanted);
        if self.is_tunnel() {
            return Ok(ForwardLimit::UntilClosed);
        }
        if header("transfer-encoding").is_some() {
            return Err(Refusal::BadRequest(
                "a plain HTTP request needs a Content-Length",
            ));
        }
        let length = header("content-length")
            .and_then(|(_, value)| str::from_utf8(value).ok()?.parse().ok());
        Ok(ForwardLimit::Bytes(length.unwrap_or(0)))
    }

    /// The head to send on, to the server itself or to the user's proxy.
    fn head(&self, upstream: Option<&Url>) -> Vec<u8> {
        let host = self.url.host_str().unwrap_or_default();
        let port = self.url.port_or_known_default().unwrap_or_default();
        let authority = &self.url[Position::BeforeHost..Position::AfterPort];
        let path = &self.url[Position::BeforePath..Position::AfterQuery];
        let target = match upstream {
            Some(_) if self.is_tunnel() => format!("{host}:{port}"),
            Some(_) => format!("http://{authority}{path}"),
            None => path.to_owned(),
        };
        let mut head = format!(
            "{} {target} HTTP/1.1\r\nHost: {authority}\r\nConnection: close\r\n",
            self.method
        );
        if let Some(upstream) = upstream.filter(|upstream| !upstream.username().is_empty()) {
            let login = format!(
                "{}:{}",
                upstream.username(),
                upstream.password().unwrap_or_default()
            );
            let login = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&login)));
            head += &format!("Proxy-Authorization: Basic {login}\r\n");
        }
        let mut head = head.into_bytes();
        for (name, value) in &self.headers {
            if name != "host" && name != "connection" && !name.starts_with("proxy-") {
                head.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
            }
        }
        head.extend(b"\r\n");
        head
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Unreachable(error)
    }
}
