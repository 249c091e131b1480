//! The write gate's detector of instructions aimed at a model
