do_req() { echo "GET $1"; }
