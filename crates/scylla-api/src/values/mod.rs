//! The small languages inside a spec's strings, each as a type that parses it.

mod byte_size;
mod cron;
mod decimal;
mod duration;
mod quantity;
mod start_date;
mod sysctl;
mod time_zone;
mod version;

pub use byte_size::ByteSize;
pub use cron::Cron;
pub use duration::TaskDuration;
pub use quantity::Quantity;
pub use start_date::StartDate;
pub use sysctl::Sysctl;
pub use time_zone::TimeZoneName;
pub use version::Version;
