mod demo;
mod examples;
mod init;
mod reference;
mod steering;
mod verify;
