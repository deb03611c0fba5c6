. ./lib.sh
do_req /health
