import sys

import clusterbook.tensorflow as cbtf

server = cbtf.start_server(sys.argv[1])
print("serving")
server.join()
