"""Worker processes on a Dask cluster. Nothing outside this package imports Dask.

No job runs inside a Dask worker. Each of its threads keeps one process of ours, and Dask's tasks relay sealed
messages to it. So a job has a main thread for its time-outs and an interpreter to itself for its timing, it can be
stopped halfway, and neither its arguments nor its errors are Dask's to log.
"""
