"""A real nginx on loopback, as a gateway in front of other servers."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    log_format upstreams $upstream_addr;
    access_log upstreams.log upstreams;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    gzip on; gzip_types application/json; gzip_min_length 1; gzip_proxied any;
    upstream nodes {{ {servers} }}
    server {{
        listen 127.0.0.1:{port};
        location /api/ {{
            if ($http_authorization != "Bearer {token}") {{ return 401; }}
            proxy_pass http://nodes/;
            proxy_read_timeout 200s;
        }}
    }}
}}
"""


@contextmanager
def gateway(folder, upstreams, token):
    """Yields a base URL with a path prefix. It wants the token, gzips, and logs who answered to upstreams.log."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin") or pytest.skip("nginx is not installed")
    folder = Path(folder).resolve()
    folder.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    servers = " ".join(f"server {url.removeprefix('http://')};" for url in upstreams)
    (folder / "nginx.conf").write_text(_CONFIG.format(servers=servers, port=port, token=token))
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as process:
        try:
            deadline = time.monotonic() + 30
            while not (folder / "nginx.pid").exists():  # written once the port is open
                assert process.poll() is None and time.monotonic() < deadline, (folder / "error.log").read_text()
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/api"
        finally:
            process.kill()
