// Written by `cargo xtask pin-api`. Do not edit.
#![cfg(feature = "st-web")]

mod Error {
    fn Listen(port: u16, cause: std::io::Error) -> st_web::Error { st_web::Error::Listen { port, cause } }
    fn Io(_0: std::io::Error) -> st_web::Error { st_web::Error::Io(_0) }
    fn Project(_0: st_tasks::Error) -> st_web::Error { st_web::Error::Project(_0) }
    fn traits_0(it: st_web::Error) -> impl From<st_tasks::Error> + From<std::io::Error> + Send + Sync + Unpin + std::error::Error + std::fmt::Debug + std::fmt::Display { it }
}
mod Server {
    fn traits_0(it: st_web::Server) -> impl Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn bind(environment: st_tasks::Environment, port: u16) -> Result<st_web::Server, st_web::Error> { st_web::Server::bind(environment, port) }
    fn serve(this: st_web::Server) -> Result<(), st_web::Error> { st_web::Server::serve(this) }
    fn url(this: &st_web::Server) -> String { st_web::Server::url(this) }
}
