//! What happens in a put and in a get, for one field of one entry.

mod check;
mod clock;
mod connect;
mod conserve;
mod receiver;
mod sender;
mod values;
mod window;

pub use clock::Info;
pub use connect::Connector;
pub use receiver::GetEnd;
pub use sender::PutEnd;
pub use values::ModelReal;
