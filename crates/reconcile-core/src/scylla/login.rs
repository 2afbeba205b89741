//! A role's name and password, and the hash that ScyllaDB keeps of that.

use serde_json::{Map, Value};
use sha_crypt::{PasswordHashRef, PasswordHasher, PasswordVerifier, ShaCrypt};

use super::Hidden;
use super::secret::{secret_data, secret_text};

/// Well within what ScyllaDB's `crypt` takes.
const MAX_BYTES: usize = 256;
/// ScyllaDB's own hashes have 5000, and anyone who may create a role can ask for a billion.
const MAX_ROUNDS: u32 = 100_000;

/// What a client logs in with. `Debug` hides the password.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Login {
    /// The role.
    pub username: String,
    /// Its password.
    pub password: Hidden,
}

impl Login {
    /// The keys of a login in a Secret.
    pub const KEYS: [&str; 2] = ["username", "password"];

    /// Reads the `data` of a Secret. The error completes "Secret NAME ...".
    pub(crate) fn read(data: &Value, [username, password]: [&str; 2]) -> Result<Self, String> {
        Ok(Self { username: read_word(data, username)?, password: read_word(data, password)?.into() })
    }

    pub(crate) fn data(&self, [username, password]: [&str; 2]) -> Map<String, Value> {
        secret_data([(username, self.username.as_str()), (password, self.password.expose())])
    }

    /// The password in SHA-512 crypt. Other schemes would stall a shard at each login.
    pub fn hash(&self, salt: [u8; 12]) -> Option<Hidden> {
        let hash = ShaCrypt::SHA512.hash_password_with_salt(self.password.expose().as_bytes(), &salt);
        hash.ok().map(|hash| hash.to_string().into())
    }

    pub(crate) fn matches(&self, hash: &Hidden) -> bool {
        let rounds = hash.expose().split('$').find_map(|field| field.strip_prefix("rounds="));
        let password = self.password.expose().as_bytes();
        rounds.is_none_or(|rounds| rounds.parse().is_ok_and(|rounds: u32| rounds <= MAX_ROUNDS))
            && PasswordHashRef::new(hash.expose())
                .is_ok_and(|hash| ShaCrypt::SHA512.verify_password(password, hash).is_ok())
    }
}

/// A name or a password in the `data` of a Secret. The error completes "Secret NAME ...".
pub(crate) fn read_word(data: &Value, key: &str) -> Result<String, String> {
    let text = secret_text(&data[key]).ok_or_else(|| format!("needs the key {key}, in UTF-8"))?;
    // An editor or an `echo` adds these, and nobody means them as part of a password.
    let word = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    if word.is_empty() || word.len() > MAX_BYTES || word.contains(char::is_control) {
        return Err(format!("needs one line of 1 to {MAX_BYTES} bytes in its key {key}"));
    }
    Ok(word.to_owned())
}

/// 128 random bits, in characters that no URL or config file needs quoted. Each `purpose` gets another.
pub(crate) fn new_password(entropy: &[u8; 32], purpose: &str) -> Hidden {
    blake3::keyed_hash(entropy, purpose.as_bytes()).to_hex()[..32].to_owned().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login(password: &str) -> Result<Login, String> {
        Login::read(&secret_data([("username", "app"), ("password", password)]).into(), Login::KEYS)
    }

    #[test]
    fn a_password_as_an_editor_saves_it_is_the_same() {
        assert_eq!(login("\u{feff}it's é \r\n").unwrap().password.expose(), "it's é ");
        for bad in ["", "\n", "a\nb", "a\0b", &"x".repeat(257)] {
            assert!(login(bad).unwrap_err().contains("its key password"), "{bad:?}");
        }
    }

    #[test]
    fn only_a_hash_of_the_password_matches() {
        let (own, other) = (login("secret").unwrap(), login("other").unwrap());
        // From `openssl passwd -6`.
        let known = Hidden::from("$6$saltsalt$TVLlQcbpFVof5W3Yz4DTP6gRstiNuHwwTt6GLc1E5n0U0aDehy0S5knV8wiOQSpT0Y77vwPZN.Pq.H91p5hVO1".to_owned());
        for hash in [known, own.hash([7; 12]).unwrap()] {
            assert!(own.matches(&hash) && !other.matches(&hash));
        }
        for hash in ["", "*", "$2a$10$x", "$6$rounds=999999999$salt$x"] {
            assert!(!own.matches(&hash.to_owned().into()), "{hash}");
        }
    }
}
