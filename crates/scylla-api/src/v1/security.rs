use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Who may connect, what is encrypted, and which user the members run as. A field that is left out has its
/// default in a new cluster. A running one keeps what it has, except that without the name of a Secret it goes back
/// to the operator's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Security {
    /// `Password` or `None`. With `Password`, clients log in and may do only what they were granted. A new cluster
    /// has `Password`, unless it has `externalSeeds` or its scylla.yaml names an authenticator.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authentication: Option<Authentication>,
    /// A Secret with the superuser's `username` and `password`. Unset means `<cluster>-superuser`, which is
    /// generated. Editing the Secret changes the login.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub superuser_secret: Option<String>,
    /// `All` or `None`. With `All`, members talk to each other over mutual TLS. A new cluster has `All`, unless it
    /// has `externalSeeds` or its scylla.yaml sets up encryption between nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub internode_encryption: Option<InternodeEncryption>,
    /// `Required` or `Optional`. `Required` closes the plain CQL ports. A new cluster has `Optional`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_encryption: Option<ClientEncryption>,
    /// Whether the TLS ports of CQL ask for a client certificate. A new cluster does only if it has no passwords.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub require_client_certificates: Option<bool>,
    /// A `kubernetes.io/tls` Secret to serve CQL with, in the place of the operator's certificate.
    #[serde(deserialize_with = "super::zero_as_none", skip_serializing_if = "Option::is_none")]
    pub serving_certificate_secret: Option<String>,
    /// Whether the members' containers run without root, with a read-only root filesystem and no capabilities. In a
    /// new cluster they do, unless a rack sets `runAsUser: 0`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_as_non_root: Option<bool>,
}

/// How clients prove who they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the field says what each means")]
pub enum Authentication {
    Password,
    None,
}

/// Which connections between members are encrypted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the field says what each means")]
pub enum InternodeEncryption {
    All,
    None,
}

/// Whether clients must use TLS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the field says what each means")]
pub enum ClientEncryption {
    Required,
    Optional,
}
