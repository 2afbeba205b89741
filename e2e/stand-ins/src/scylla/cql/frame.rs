//! Version 4 of CQL's binary protocol.

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::http::Stream;

pub const REQUEST: u8 = 0x04;
pub const RESPONSE: u8 = 0x84;
const MAX_BODY: u32 = 16 << 20;

/// The kinds of result.
pub const VOID: i32 = 1;
pub const ROWS: i32 = 2;
pub const PREPARED: i32 = 4;
pub const QUORUM: u16 = 4;

pub mod opcode {
    pub const ERROR: u8 = 0x00;
    pub const STARTUP: u8 = 0x01;
    pub const READY: u8 = 0x02;
    pub const AUTHENTICATE: u8 = 0x03;
    pub const OPTIONS: u8 = 0x05;
    pub const SUPPORTED: u8 = 0x06;
    pub const QUERY: u8 = 0x07;
    pub const RESULT: u8 = 0x08;
    pub const PREPARE: u8 = 0x09;
    pub const EXECUTE: u8 = 0x0a;
    pub const REGISTER: u8 = 0x0b;
    pub const AUTH_RESPONSE: u8 = 0x0f;
    pub const AUTH_SUCCESS: u8 = 0x10;
}

pub struct Frame {
    pub stream: u16,
    pub opcode: u8,
    pub body: Vec<u8>,
}

impl Frame {
    pub async fn read(peer: &mut impl Stream) -> Result<Self> {
        let mut header = [0; 9];
        peer.read_exact(&mut header).await?;
        let [version, _flags, high, low, opcode, length @ ..] = header;
        let length = u32::from_be_bytes(length);
        ensure!(
            [REQUEST, RESPONSE].contains(&version) && length <= MAX_BODY,
            "this is no frame of version 4"
        );
        let mut body = vec![0; length as usize];
        peer.read_exact(&mut body).await?;
        Ok(Self { stream: u16::from_be_bytes([high, low]), opcode, body })
    }

    pub async fn write(&self, peer: &mut impl Stream, version: u8) -> Result<()> {
        let mut bytes = Writer(vec![version, 0]);
        bytes.short(self.stream).raw(&[self.opcode]).bytes(&self.body);
        peer.write_all(&bytes.0).await?;
        Ok(peer.flush().await?)
    }
}

#[derive(Default)]
pub struct Writer(Vec<u8>);

impl Writer {
    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend(bytes);
        self
    }

    pub fn short(&mut self, number: u16) -> &mut Self {
        self.raw(&number.to_be_bytes())
    }

    pub fn int(&mut self, number: i32) -> &mut Self {
        self.raw(&number.to_be_bytes())
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        self.short(text.len() as u16).raw(text.as_bytes())
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.int(bytes.len() as i32).raw(bytes)
    }

    pub fn done(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.0)
    }
}

pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).context("the frame ends too early")
    }

    pub fn short(&mut self) -> Result<u16> {
        Ok(u16::from_be_bytes(self.take(2)?.try_into()?))
    }

    pub fn int(&mut self) -> Result<i32> {
        Ok(i32::from_be_bytes(self.take(4)?.try_into()?))
    }

    pub fn text(&mut self) -> Result<String> {
        let length = self.short()?.into();
        Ok(String::from_utf8(self.take(length)?.to_vec())?)
    }

    pub fn long_text(&mut self) -> Result<String> {
        let length = self.int()?.try_into()?;
        Ok(String::from_utf8(self.take(length)?.to_vec())?)
    }
}
