#!/bin/sh
# Implements enough of Claude Code's protocol. The last word of a prompt selects the behaviour.
print_result() { echo '{"type":"result","subtype":"success","result":"done"}'; }
request_approval() {
	echo '{"type":"control_request","request_id":"'"$1"'","request":{"subtype":"can_use_tool","tool_name":"Bash","tool_use_id":"'"$1"'","input":{"command":"make"}}}'
	read -r line
}
wait_for_file() { until [ -e "$1" ]; do sleep 0.01; done; }

while read -r line; do
	echo '{"type":"system","subtype":"init","session_id":"s1"}'
	case $line in
	*'ask"}'*) request_approval 1 && request_approval 2 && print_result ;;
	*'stay"}'*) print_result && exec sleep 600 ;;
	*'fail"}'*) echo '{"type":"result","subtype":"error_during_execution","is_error":true}' ;;
	*'later"}'*) print_result && wait_for_file go && echo '{"type":"keep_alive","between":1}' && touch printed ;;
	*'quit"}'*) print_result && wait_for_file go && exit ;;
	*'long"}'*) printf '{"type":"keep_alive","x":"%s"}\n' "$(yes € | head -n 100000 | tr -d '\n')" && print_result ;;
	*'tool"}'*)
		echo '{"type":"assistant","message":{"id":"m","content":[{"type":"tool_use","id":"1","name":"Bash","input":{}}]}}'
		wait_for_file go && print_result
		;;
	*'noise"}'*)
		while sleep 0.02; do
			echo '{"type":"keep_alive"}'
			echo '{"type":"system","subtype":"api_retry"}'
			echo noise >&2
		done
		;;
	*'background"}'*)
		echo '{"type":"system","subtype":"background_tasks_changed","tasks":[{"task_type":"local_bash"}]}'
		print_result && request_approval 1 && echo '{"type":"keep_alive","answered":1}'
		;;
	*'listen"}'*)
		read -r line
		case $line in
		*interrupt*) echo '{"type":"result","subtype":"error_during_execution","terminal_reason":"aborted_streaming"}' ;;
		*)
			uuid=${line#*'"uuid":"'}
			echo '{"type":"command_lifecycle","state":"started","command_uuid":"'"${uuid%%'"'*}"'"}'
			print_result
			;;
		esac
		;;
	*) print_result ;;
	esac
done
