. ./lib.sh
do_req /backup
