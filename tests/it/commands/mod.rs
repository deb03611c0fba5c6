mod commits;
mod demo;
mod examples;
mod init;
mod reference;
mod standalone;
mod steering;
mod verify;
