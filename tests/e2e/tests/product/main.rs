mod compiling;
mod diagnosing;
mod driver;
mod preloading;
mod producers;
mod resources;
mod running;
