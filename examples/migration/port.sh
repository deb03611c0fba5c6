sed -n "s/^port = //p" "services/$1".*
