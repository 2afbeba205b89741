//! One CQL connection to one member. A driver would spread statements over members, whose system tables differ
//! for a moment after each change.

use std::fmt::Display;
use std::time::Duration;

use reconcile_core::scylla::Login;
use reconcile_core::scylla::schema::{Statement, Tls};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use scylla_cql::Consistency;
use scylla_cql::frame::request::query::QueryParameters;
use scylla_cql::frame::request::{AuthResponse, Query, SerializableRequest, Startup};
use scylla_cql::frame::response::error::DbError;
use scylla_cql::frame::response::{ResponseV2 as Response, result};
use scylla_cql::frame::{SerializedRequest, parse_response_body_extensions, read_response_frame};
use scylla_protocol::security::DRIVER_NAME;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
/// A change of the schema waits for Raft, and a dropped keyspace for its snapshot.
const DEADLINE: Duration = Duration::from_secs(70);
const MAX_ANSWER_BYTES: u32 = 32 << 20;

#[derive(Debug)]
pub enum CqlError {
    LoginRefused,
    /// ScyllaDB has said no, in these words.
    Refused(String),
    /// The connection is of no more use, and a statement may still take effect.
    Broken(String),
}

impl Display for CqlError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::LoginRefused => f.write_str("ScyllaDB refuses the superuser's login"),
            Self::Refused(words) | Self::Broken(words) => f.write_str(words),
        }
    }
}

fn broken(error: impl Display) -> CqlError {
    CqlError::Broken(error.to_string())
}

async fn within<T>(
    deadline: Duration,
    call: impl Future<Output = Result<T, CqlError>>,
) -> Result<T, CqlError> {
    timeout(deadline, call).await.map_err(|_| broken(format_args!("no answer within {deadline:?}")))?
}

/// Shakes hands with whatever listens there.
pub async fn connect_tls(host: &str, port: u16, tls: &Tls) -> Result<TlsStream<TcpStream>, CqlError> {
    let builder = operator_runtime::tls::trusting(&tls.authorities, &tls.known_certificate);
    let config = match &tls.identity {
        None => builder.with_no_client_auth(),
        Some(own) => {
            let chain = CertificateDer::pem_slice_iter(own.certificate.as_bytes()).flatten().collect();
            let key = PrivateKeyDer::from_pem_slice(own.key.expose().as_bytes());
            builder
                .with_client_auth_cert(chain, key.map_err(|_| broken("the client's key can't be read"))?)
                .map_err(broken)?
        }
    };
    let name = ServerName::try_from(tls.name.clone()).map_err(broken)?;
    let handshake = async {
        let stream = connect_plainly(host, port).await?;
        TlsConnector::from(std::sync::Arc::new(config)).connect(name, stream).await.map_err(broken)
    };
    within(CONNECT_DEADLINE, handshake).await
}

async fn connect_plainly(host: &str, port: u16) -> Result<TcpStream, CqlError> {
    let stream =
        within(CONNECT_DEADLINE, async { TcpStream::connect((host, port)).await.map_err(broken) }).await?;
    stream.set_nodelay(true).map(|()| stream).map_err(broken)
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + Sync {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Stream for T {}

pub struct Cql {
    stream: Box<dyn Stream>,
    /// Absent if the member has asked for none, or lets anyone in.
    pub login: Option<Login>,
}

impl Cql {
    /// With the first of `logins` that works.
    pub async fn connect(
        host: &str,
        port: u16,
        tls: Option<&Tls>,
        logins: &[Login],
    ) -> Result<Self, CqlError> {
        let (mut logins, mut anonymous) = (logins.iter(), None);
        loop {
            let stream: Box<dyn Stream> = match tls {
                Some(tls) => Box::new(connect_tls(host, port, tls).await?),
                None => Box::new(connect_plainly(host, port).await?),
            };
            let mut cql = Self { stream, login: None };
            match within(CONNECT_DEADLINE, cql.start(logins.next())).await {
                Ok(()) if cql.login.is_some() => return Ok(cql),
                Ok(()) => anonymous = Some(cql),
                Err(CqlError::LoginRefused) => {}
                Err(error) => return Err(error),
            }
            if logins.len() == 0 {
                return anonymous.ok_or(CqlError::LoginRefused);
            }
        }
    }

    async fn start(&mut self, login: Option<&Login>) -> Result<(), CqlError> {
        let options = [("CQL_VERSION", "3.0.0"), ("DRIVER_NAME", DRIVER_NAME)];
        let startup = Startup { options: options.map(|(name, value)| (name.into(), value.into())).into() };
        let Response::Authenticate(_) = self.ask(&startup).await? else { return Ok(()) };
        let login = login.ok_or(CqlError::LoginRefused)?;
        let response = format!("\0{}\0{}", login.username, login.password.expose());
        self.ask(&AuthResponse { response: Some(response.into()) }).await?;
        // A transitional member takes a wrong password for an anonymous client's.
        match self.execute(&Statement::proof_of_login(&login.username)).await {
            Ok(()) => self.login = Some(login.clone()),
            Err(CqlError::Refused(_)) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub async fn execute(&mut self, statement: &Statement) -> Result<(), CqlError> {
        self.query(statement.expose(), DEADLINE).await.map(drop).map_err(|error| match error {
            CqlError::Refused(words) => CqlError::Refused(statement.without_password(&words)),
            other => other,
        })
    }

    /// The rows of a `SELECT JSON`.
    pub async fn select(&mut self, query: &str) -> Result<Vec<String>, CqlError> {
        self.select_within(query, DEADLINE).await
    }

    pub(crate) async fn select_within(
        &mut self,
        query: &str,
        deadline: Duration,
    ) -> Result<Vec<String>, CqlError> {
        let Response::Result(result::Result::Rows((rows, _))) = self.query(query, deadline).await? else {
            return Err(broken("the answer has no rows"));
        };
        let rows = rows.deserialize_metadata().map_err(broken)?;
        rows.rows_iter::<(String,)>().map_err(broken)?.map(|row| Ok(row.map_err(broken)?.0)).collect()
    }

    async fn query(&mut self, text: &str, deadline: Duration) -> Result<Response, CqlError> {
        let parameters = QueryParameters { consistency: Consistency::LocalOne, ..QueryParameters::default() };
        within(deadline, self.ask(&Query { contents: text.into(), parameters })).await
    }

    async fn ask(&mut self, request: &impl SerializableRequest) -> Result<Response, CqlError> {
        let request = SerializedRequest::make(request, None, false).map_err(broken)?;
        self.stream.write_all(request.get_data()).await.map_err(broken)?;
        self.stream.flush().await.map_err(broken)?;
        // The library would set aside whatever length the header gives.
        let mut header = [0; 9];
        self.stream.read_exact(&mut header).await.map_err(broken)?;
        let [.., a, b, c, d] = header;
        if u32::from_be_bytes([a, b, c, d]) > MAX_ANSWER_BYTES {
            return Err(broken("the answer is larger than 32 MiB"));
        }
        let (frame, opcode, body) =
            read_response_frame(&mut header.chain(&mut self.stream)).await.map_err(broken)?;
        let body = parse_response_body_extensions(frame.flags, None, body).map_err(broken)?.body;
        match Response::deserialize(&Default::default(), opcode, body, None).map_err(broken)? {
            Response::Error(error) if error.error == DbError::AuthenticationError => {
                Err(CqlError::LoginRefused)
            }
            Response::Error(error) => Err(CqlError::Refused(error.reason.chars().take(1000).collect())),
            response => Ok(response),
        }
    }
}
