"""How a run happens: its inputs and options, the back ends, the pipeline and batches."""
