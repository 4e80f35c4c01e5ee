"""Worker processes on a Dask cluster. Nothing outside this package imports Dask.

No job runs inside a Dask worker. Each of its threads starts one process of ours, and Dask's tasks only relay pickled
messages to it. So a job has a main thread for its time-outs, and its own interpreter for exact timing. It can be
stopped halfway, and Dask cannot log its arguments or its errors.
"""
