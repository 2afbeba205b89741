use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rcgen::{CertifiedKey, KeyPair};
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::{PrivatePkcs8KeyDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::database::{Database, eventually, exchange, new_address};

type Identity = CertifiedKey<KeyPair>;

fn new_identity() -> Identity {
    rcgen::generate_simple_self_signed(["db".to_owned()]).unwrap()
}

fn install(node: &Database, name: &str, identity: &Identity) {
    let encode = |tag, der: &[u8]| pem::encode(&pem::Pem::new(tag, der));
    node.put(&format!("{name}.crt"), &encode("CERTIFICATE", identity.cert.der()));
    node.put(&format!("{name}.key"), &encode("PRIVATE KEY", &identity.signing_key.serialize_der()));
}

fn dial(node: &Database, port: u16) -> TcpStream {
    TcpStream::connect((&*node.address, port)).unwrap()
}

fn encrypt(stream: TcpStream, server: &Identity, client: Option<&Identity>) -> impl Read + Write {
    let mut roots = RootCertStore::empty();
    roots.add(server.cert.der().clone()).unwrap();
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, which tests don't need")]
    let builder = ClientConfig::builder_with_provider(ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    let config = match client {
        None => builder.with_no_client_auth(),
        Some(client) => {
            let key = PrivatePkcs8KeyDer::from(client.signing_key.serialize_der());
            builder.with_client_auth_cert(vec![client.cert.der().clone()], key.into()).unwrap()
        }
    };
    let name = ServerName::try_from("db").unwrap();
    StreamOwned::new(ClientConnection::new(Arc::new(config), name).unwrap(), stream)
}

fn answers_options(mut stream: impl Read + Write) -> bool {
    let mut reply = [0; 9];
    let exchanged =
        stream.write_all(&[4, 0, 0, 0, 5, 0, 0, 0, 0]).and_then(|()| stream.read_exact(&mut reply));
    exchanged.is_ok() && reply[4] == 6
}

fn prepare_alone(config: &str) -> Database {
    let address = new_address();
    let node = Database::prepare(&address, &address, &[]);
    node.configure(config);
    node
}

#[test]
fn encrypted_cql_checks_clients_and_takes_up_new_files() {
    let mut node = prepare_alone(
        "native_transport_port: 9042\nnative_transport_port_ssl: 9142\nclient_encryption_options: \
         {enabled: true, require_client_auth: true, certificate: db.crt, keyfile: db.key, truststore: client.crt}",
    );
    node.restart();
    node.assert_exits(1, "Could not read certificate file client.crt");

    let [server, client, other] = [(); 3].map(|()| new_identity());
    install(&node, "db", &server);
    install(&node, "client", &client);
    node.restart();
    node.await_serving();
    let gets_in = |server, client| answers_options(encrypt(dial(&node, 9142), server, client));
    assert!(gets_in(&server, Some(&client)) && answers_options(dial(&node, 9042)));
    assert!(!gets_in(&server, None) && !gets_in(&server, Some(&other)));

    node.put("db.crt", "half written");
    assert!(gets_in(&server, Some(&client)));
    install(&node, "db", &other);
    assert!(gets_in(&other, Some(&client)) && !gets_in(&server, Some(&client)));

    node.post("drain");
    eventually(|| TcpStream::connect((&*node.address, 9142)).is_err());
}

#[test]
fn alternator_needs_a_write_isolation_and_serves_both_ports() {
    let ports = "alternator_port: 8000\nalternator_https_port: 8043\nalternator_enforce_authorization: true\n\
                 alternator_encryption_options: {certificate: db.crt, keyfile: db.key}\n";
    let (mut node, server) = (prepare_alone(ports), new_identity());
    install(&node, "db", &server);
    node.restart();
    node.assert_exits(1, "alternator-write-isolation");

    node.configure(&format!("{ports}alternator_write_isolation: always"));
    node.restart();
    node.await_serving();
    assert_eq!(exchange(Some(dial(&node, 8000)), "POST", "/", "{}").unwrap().0, 400);
    assert_eq!(exchange(Some(encrypt(dial(&node, 8043), &server, None)), "GET", "/", "").unwrap().0, 200);
}

#[test]
fn an_ipv6_address_needs_its_switch() {
    Database::start_at("::1", "::1", &[]).assert_exits(1, "enable_ipv6_dns_lookup is off");
}
