"""Connects with the files of a TLS Secret, and prints the ACL of a znode that only it may use, and another's data."""
import json
import sys

from kazoo.client import KazooClient
from kazoo.exceptions import NoAuthError
from kazoo.security import CREATOR_ALL_ACL

hosts, secret, own, other = sys.argv[1:]
client = KazooClient(hosts, use_ssl=True, ca=f"{secret}/ca.crt", certfile=f"{secret}/tls.crt", keyfile=f"{secret}/tls.key")
client.start(30)
client.create(own, b"private", acl=CREATOR_ALL_ACL)
try:
    read = client.get(other)[0].decode()
except NoAuthError:
    read = "NoAuth"
print(json.dumps({"acl": [f"{entry.id.scheme}:{entry.id.id}" for entry in client.get_acls(own)[0]], "read": read}))
client.stop()
