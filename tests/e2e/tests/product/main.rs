mod compiling;
mod diagnosing;
mod driver;
mod preloading;
mod resources;
mod running;
