# frozen_string_literal: true

class OrdersController < ActionController::Base
  BYTES = (0..255).to_a.pack('C*')

  idempotent only: :optional, scope: :owner, required: false
  idempotent except: %i[forgetful by_hand], scope: :owner, headers: ['X-Chosen']
  idempotent only: :create, scope: -> { owner }

  rescue_from(ActiveRecord::RecordNotFound) { head :not_found }

  def index = render(json: [])

  def create
    @then, @argument = request.headers['X-Then'].to_s.split(' ', 2)
    @order = place(params.fetch(:item, 'none'))
    step = "then_#{@then&.sub('-now', '_now')&.delete('-')}"
    send(step) if respond_to?(step, true)
    Order.step 'before the commit'
    answer
  end

  def optional = create

  # The usual hand-written middleware, as the benchmark's peer
  def by_hand
    ByHand.run(request) { place(params[:item]).slice(:id, :item).to_json }.then { render json: _1, status: :created }
  end

  def forgetful
    Order.transaction { Order.execute("SELECT idemkey.claim('a', 'k', '1')") }
    head :ok
  end

  private

  def owner = request.headers['X-User']
  def place(item) = Order.create!(owner: owner.to_s, item:)

  def answer
    cookies[:session] = 'secret'
    headers.merge!('Location' => "/orders/#{@order.id}", 'X-Chosen' => 'yes')
    self.status = %w[status catch].include?(@then) ? @argument.to_i : 201
    return send_data(BYTES, type: 'image/png', status: 201) if @then == 'binary'

    @then == 'stream' ? stream : render(json: @order.slice(:id, :item))
  end

  def stream
    headers['Content-Type'] = 'image/png'
    pieces = [BYTES, BYTES]
    self.response_body = Enumerator.new { |out| out << pieces.pop until pieces.empty? }
  end

  def then_pause = Order.execute('SELECT pause(1)')
  def then_warden = throw(:warden, scope: :user)
  def then_throw = raise('a bug')
  def then_sql = Order.execute(@argument)
  def then_faillater = @order.when_committed = -> { Order.execute("SELECT 'x'::uuid") }
  def then_charge = Order::CHARGE.enqueue({ order: @order.id, item: @order.item })

  def then_throw404
    render json: 'too early'
    Order.find(0)
  end

  def then_catch
    Order.insert!({ owner:, item: 'invalid' })
  rescue ActiveRecord::StatementInvalid
    nil
  end

  def then_inner
    Order.transaction { place('kept') }
    Order.transaction do
      place('undone')
      raise ActiveRecord::Rollback
    end
  end

  def then_charge_now
    owed = then_charge
    @order.when_committed = -> { Order::CHARGE.run(owed) }
  end
end
